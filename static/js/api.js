// Starts Swagger UI. Its deep links would put a link inside each route's button, and its headings skip a level.
const holder = document.getElementById("swagger-ui");

new MutationObserver(() => holder.querySelectorAll(".opblock-tag, .models h4").forEach((heading) => (heading.ariaLevel = 2)))
  .observe(holder, { childList: true, subtree: true });
SwaggerUIBundle({
  ...JSON.parse(document.getElementById("swagger-settings").textContent),
  domNode: holder,
  deepLinking: false,
  defaultModelsExpandDepth: 0,
});
