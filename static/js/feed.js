// A trial's websocket. After a drop it resumes from the last event, so none is missed or repeated.
const SIGNED_OUT = 4401;

export function follow(trialId, handlers) {
  let last = 0;
  let wait = 250;

  function connect() {
    const scheme = location.protocol === "https:" ? "wss" : "ws";
    const socket = new WebSocket(`${scheme}://${location.host}/ws/trials/${trialId}/?after=${last}`);
    socket.onopen = () => {
      wait = 250;
      handlers.connection(true);
    };
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.type === "delta") return handlers.delta(message);
      if (message.type === "state") return handlers.state(message.trial);
      for (const event of message.events) {
        if (event.seq > last + 1) return socket.close();
        if (event.seq === last + 1) {
          last = event.seq;
          handlers.event(event);
        }
      }
    };
    socket.onclose = ({ code }) => {
      if (code === SIGNED_OUT) return location.reload();
      handlers.connection(false);
      setTimeout(connect, wait);
      wait = Math.min(wait * 2, 3000);
    };
  }

  connect();
}

// The trial's state, and the events around `e42` or `s7`. Null if that fails, since the socket brings them all in time.
export function glimpse(trialPath, place) {
  return fetch(`${trialPath}near/${place}`).then((response) => response.json()).catch(() => null);
}
