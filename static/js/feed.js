// A trial's websocket. A reconnection resumes from the last event, so no event is missed or repeated.
import { keepOpen } from "./socket.js";

export function follow(trialId, handlers) {
  let last = 0;
  keepOpen(() => `/ws/trials/${trialId}/?after=${last}`, {
    connection: handlers.connection,
    message(message, socket) {
      if (message.type === "delta") return handlers.delta(message);
      if (message.type === "state") return handlers.state(message.trial);
      for (const event of message.events) {
        if (event.seq > last + 1) return socket.close();
        if (event.seq === last + 1) {
          last = event.seq;
          handlers.event(event);
        }
      }
    },
  });
}

// Fetches the trial's state and the events around an anchor such as `e42` or `s7`.
// Resolves to null on failure, which is harmless: the websocket delivers every event eventually.
export function fetchEventWindow(trialPath, anchor) {
  return fetch(`${trialPath}near/${anchor}`).then((response) => response.json()).catch(() => null);
}
