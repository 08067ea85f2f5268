// What the operator holds: keys, buttons on the screen, and a gamepad.

const REPEAT_MS = 40;

export class Driving {
  // `report(keys, pad)` is called at each change, and again and again while anything is held.
  // `allowed()` says whether this tab may drive now.
  constructor(report, allowed, padChanged) {
    this.report = report;
    this.allowed = allowed;
    this.padChanged = padChanged;
    this.held = new Map(); // by physical key or by finger, since Shift may change a key's name
    this.pad = null;
    this.listeners = new AbortController();
    const on = (target, name, listener) =>
      target.addEventListener(name, listener, { signal: this.listeners.signal });
    on(window, "keyup", (event) => this.release(event.code));
    for (const name of ["pointerup", "pointercancel"]) {
      on(window, name, (event) => this.release(event.pointerId));
    }
    // After any of these, the release of a key may never be reported.
    for (const name of ["blur", "pagehide"]) on(window, name, () => this.letGo());
    on(window, "contextmenu", (event) => event.defaultPrevented || this.letGo());
    on(document, "visibilitychange", () => this.letGo());
    this.timer = setInterval(() => this.repeat(), REPEAT_MS);
  }

  hold(source, key) {
    if (!this.allowed()) return;
    this.held.set(source, key);
    this.send();
  }

  release(source) {
    if (this.held.delete(source)) this.send();
  }

  letGo() {
    if (!this.held.size && !this.pad) return;
    const DEADMAN = 4;
    this.held.clear();
    this.pad &&= { axes: [0, 0, 0, 0], pressed: this.pad.pressed.filter((b) => b !== DEADMAN) };
    this.send();
    this.pad = null;
  }

  repeat() {
    const pads = [...(navigator.getGamepads?.() ?? [])].filter((pad) => pad?.connected);
    // Any other layout puts the dead-man, or a stick, where nobody knows.
    const pad = pads.find((pad) => pad.mapping === "standard");
    this.padChanged(pad ? "connected" : pads.length ? "unknown" : "");
    if (!this.allowed() || document.hidden || !document.hasFocus() || (this.pad && !pad)) {
      this.letGo();
      return;
    }
    if (pad) {
      const pressed = pad.buttons.flatMap((button, index) => (button.pressed ? [index] : []));
      this.pad = { axes: pad.axes.slice(0, 4), pressed };
    }
    if (this.held.size || this.pad) this.send();
  }

  send() {
    this.report([...new Set(this.held.values())], this.pad);
  }

  close() {
    this.letGo();
    this.listeners.abort();
    clearInterval(this.timer);
  }
}
