// The tab's socket. See feed.py for the other end.

const RETRY_MS = 500;
const SILENCE_MS = 1500;

export class Link {
  // `handlers` has opened(), update(panels), picture(name, caption, bitmap) and live(bool).
  constructor(tab, handlers) {
    this.tab = tab;
    this.handlers = handlers;
    this.seen_s = 0;
    this.connections = 0;
    this.connect();
  }

  connect() {
    // Each connection has a name of its own, so that the end of an old one cannot release a new one.
    const name = `${this.tab}.${this.connections++}`;
    const address = new URL(`live?tab=${name}`, location.href);
    address.protocol = address.protocol.replace("http", "ws");
    this.socket = new WebSocket(address);
    this.socket.binaryType = "arraybuffer";
    this.socket.onopen = () => this.handlers.opened();
    this.socket.onmessage = (event) => this.draw(event.data);
    this.socket.onclose = () => {
      this.handlers.live(false);
      this.retry = setTimeout(() => this.connect(), RETRY_MS);
    };
  }

  // Nothing is kept for later: a request that arrives late could move the arm unexpectedly.
  send(request) {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    this.socket.send(JSON.stringify({ ...request, seen_s: this.seen_s }));
  }

  async draw(buffer) {
    let at = 4 + new DataView(buffer).getUint32(0, true);
    const header = JSON.parse(new TextDecoder().decode(buffer.slice(4, at)));
    this.seen_s = header.sent_s;
    this.handlers.update(header.panels);
    this.handlers.live(true);
    clearTimeout(this.silence);
    this.silence = setTimeout(() => this.handlers.live(false), SILENCE_MS);
    await Promise.allSettled(
      header.pictures.map(async ([name, caption, size]) => {
        const file = new Blob([new Uint8Array(buffer, at, size)]);
        at += size;
        this.handlers.picture(name, caption, size ? await createImageBitmap(file) : null);
      }),
    );
    this.send({ type: "drawn" });
  }

  close() {
    clearTimeout(this.retry);
    clearTimeout(this.silence);
    this.socket.onclose = null;
    this.socket.close();
  }
}
