// A form that comes back with errors opens at the first field that has one, which may be far down the page.
const faulty = document.querySelector('[aria-describedby*="_error"]');

(faulty?.matches("fieldset") ? faulty.querySelector("input") : faulty)?.focus();
