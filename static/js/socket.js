// A websocket that reconnects. `path` is called for each connection, so that it can say where to resume.
const SIGNED_OUT = 4401;

export function keepOpen(path, handlers) {
  let wait = 250;

  function connect() {
    const socket = new WebSocket(`${location.protocol === "https:" ? "wss" : "ws"}://${location.host}${path()}`);
    socket.onopen = () => {
      wait = 250;
      handlers.connection(true);
    };
    socket.onmessage = ({ data }) => handlers.message(JSON.parse(data), socket);
    socket.onclose = ({ code }) => {
      if (code === SIGNED_OUT) return location.reload();
      handlers.connection(false);
      setTimeout(connect, wait);
      wait = Math.min(wait * 2, 3000);
    };
  }

  connect();
}
