<template>
  <div class="console" :class="{ 'console-stale': p.about && !live }">
    <header class="tfp-header">
      <div class="tfp-title tfp-ellipsis">{{ p.about ? p.about.task : "TFP console" }}</div>
      <span v-if="p.about" class="tfp-badge" :class="p.about.simulated ? 'tone-neutral' : 'tone-warn'">
        {{ p.about.simulated ? "Simulation" : "Real arm" }}
      </span>
      <nav v-if="hasReview" class="console-switch" role="tablist">
        <button role="tab" :aria-selected="!reviewing" @click="reviewing = false">Live</button>
        <button role="tab" :aria-selected="reviewing" @click="reviewing = true">Review</button>
      </nav>
      <span class="tfp-grow"></span>
      <span v-if="p.recorded" class="tfp-badge tone-bad console-recording">● REC {{ p.recorded }}</span>
      <span v-if="live && p.role" id="role" class="tfp-badge" :class="inControl ? 'tone-info' : 'tone-neutral'">
        {{ inControl ? "In control" : "Watching" }}
      </span>
      <button class="console-stop" :disabled="!connected" @pointerdown="stop" @click="$event.detail || stop()">
        Stop <kbd>Space</kbd>
      </button>
    </header>

    <div v-if="p.about && !live" class="tfp-notice tone-bad console-strip" role="alert">
      <span>
        <b>No connection to the console.</b> Jogging has stopped, but a policy or a take goes on, and this page cannot
        stop the arm: press Space in the terminal. If the launch has ended, open the address that the next one prints.
      </span>
    </div>
    <div v-else-if="p.about && !inControl" class="tfp-notice tone-info console-strip" role="status">
      <span>
        {{ p.role === "watching" ? "Another tab is in control." : "No tab is in control." }}
        From here you can watch, and stop the arm.
      </span>
      <button class="console-button" @click="link.send({ type: 'claim' })">Take control</button>
    </div>

    <div v-if="!p.about" class="tfp-placeholder tone-neutral">
      <q-spinner size="28px" color="primary"></q-spinner>
      <div class="tfp-placeholder-title">Connecting to the console</div>
      <div class="tfp-muted">If this lasts, check that the launch is still running in its terminal.</div>
    </div>

    <main v-else v-show="!reviewing" class="tfp-main console-live">
      <section id="step" class="tfp-card console-step" :class="'tone-' + p.step.tone">
        <div class="console-words" role="status">
          <h1><q-spinner v-if="p.step.waiting" size="22px"></q-spinner>{{ p.step.headline }}</h1>
          <p>{{ p.step.advice }}</p>
        </div>
        <div v-if="p.hold" id="hold" class="console-hold" :class="'tone-' + p.hold.tone">
          <span class="tfp-small">{{ p.hold.label }}</span>
          <span class="tfp-figure">{{ p.hold.figure }}</span>
          <div v-if="p.hold.from !== undefined" class="console-bar">
            <i class="console-window" :style="{ left: percent(p.hold.from) }"></i>
            <i :style="{ width: percent(p.hold.filled) }"></i>
          </div>
        </div>
        <div class="tfp-row console-actions">
          <button v-for="b in p.step.buttons" :key="b.label" class="console-button" :class="{ primary: b.primary }"
            :disabled="!canPress" @click="press(b)">
            {{ b.label }} <kbd>{{ cap(b.key) }}</kbd>
          </button>
        </div>
      </section>

      <div class="tfp-stack">
        <section class="tfp-card console-raised">
          <div class="tfp-row">
            <nav class="console-switch" role="tablist">
              <button v-for="(label, name) in views" role="tab" :aria-selected="view === name" @click="view = name">
                {{ label }}
              </button>
            </nav>
            <span class="tfp-grow"></span>
            <span v-if="view === 'overlay'" class="tfp-muted tfp-small">
              With the arm at its start, move each camera until nothing looks double.
            </span>
            <div v-else-if="p.events" id="events" class="tfp-row">
              <span v-for="event in p.events" class="tfp-badge tone-info">{{ event }}</span>
            </div>
          </div>
          <div v-if="!p.cameras.length" class="tfp-placeholder tone-neutral">
            <div class="tfp-placeholder-title">No cameras</div>
            <div class="tfp-muted">List them under "cameras" in the rig file, or give task:= to the launch.</div>
          </div>
          <div v-show="view !== 'none'" class="console-cameras" :class="'console-view-' + view">
            <figure v-for="camera in p.cameras" :key="camera.name" class="tfp-picture" :data-camera="camera.name">
              <canvas :ref="(element) => (canvases[camera.name] = element)" role="img" :aria-label="camera.name"></canvas>
              <div v-if="camera.trouble" class="console-trouble">{{ camera.trouble }}</div>
              <figcaption class="tfp-caption">{{ captions[camera.name] || camera.name }}</figcaption>
            </figure>
          </div>
        </section>

        <section v-if="p.about.mode === 'trials'" id="policy" class="tfp-card console-policy">
          <template v-if="p.policy">
            <div>
              <h2 class="tfp-heading">Policy</h2>
              <dl class="console-facts">
                <div v-for="(value, name) in p.policy.figures"><dt>{{ name }}</dt><dd>{{ value }}</dd></div>
              </dl>
            </div>
            <div>
              <h2 class="tfp-heading">Memory's write gains <span class="console-aside">{{ p.policy.mean_gain }}</span></h2>
              <svg v-if="p.policy.gains.length" class="console-gains" :viewBox="`0 0 ${p.policy.gains.length} 1`"
                preserveAspectRatio="none" role="img" aria-label="The gain of each channel, from 0 to 1">
                <path :d="bars(p.policy.gains)"></path>
              </svg>
              <span v-else class="tfp-muted tfp-small">This memory has none.</span>
            </div>
            <div v-if="p.plan">
              <h2 class="tfp-heading">Plan <span class="console-aside">next {{ p.plan.horizon }}</span></h2>
              <div class="console-plan">
                <div v-for="joint in p.plan.joints" :title="joint.name">
                  <svg viewBox="0 -1.1 1 2.2" preserveAspectRatio="none"><polyline :points="line(joint.changes)"></polyline></svg>
                  <b>{{ joint.change }}</b>
                  <span class="tfp-ellipsis">{{ joint.name }}</span>
                </div>
              </div>
            </div>
          </template>
          <div v-else class="console-wide">
            <h2 class="tfp-heading">Policy</h2>
            <span class="tfp-muted">Its timing, its plan and its memory's write gains appear here during a trial.</span>
          </div>
        </section>

        <section v-if="p.driving" id="driving" class="tfp-card" :class="{ 'console-raised': p.driving.taken_over }">
          <div v-if="p.driving.problem" class="tfp-notice tone-bad">{{ p.driving.problem }}</div>
          <div class="console-keys">
            <div v-for="group in p.driving.groups">
              <h2 class="tfp-heading">{{ group.title }}</h2>
              <div class="console-pad">
                <button v-for="[key, label] in group.keys" class="console-button" :class="{ on: held.includes(key) }"
                  :disabled="!canDrive" @pointerdown="$event.button || holdKey($event.pointerId, key)" @contextmenu.prevent>
                  <kbd>{{ cap(key) }}</kbd> {{ label }}
                </button>
              </div>
            </div>
          </div>
          <div class="tfp-row">
            <button v-for="b in [...p.driving.speeds, ...p.driving.buttons]" class="console-button small" :class="{ on: b.on }"
              :disabled="!canDrive" @click="press(b)">
              <kbd>{{ cap(b.key) }}</kbd> {{ b.label }}
            </button>
            <span id="pad" class="tfp-grow tfp-muted tfp-small console-advice">{{ p.driving.pad && padAdvice }}</span>
            <span v-if="p.driving.selected">{{ p.driving.selected }}</span>
            <span v-if="inControl && !focused" class="tfp-badge tone-warn">Click the page to drive</span>
            <span v-else id="jog" class="tfp-badge" :class="p.driving.driving ? 'tone-good' : 'tone-neutral'">{{ p.driving.state }}</span>
          </div>
        </section>
      </div>

      <aside class="console-side">
        <section id="arm" class="tfp-card">
          <div class="tfp-row">
            <h2 class="tfp-heading tfp-grow">Arm</h2>
            <span class="tfp-badge" :class="'tone-' + p.arm.tone">{{ p.arm.state }}</span>
          </div>
          <dl v-if="Object.keys(p.arm.pose).length" class="console-facts">
            <div v-for="(value, name) in p.arm.pose"><dt>{{ name }}</dt><dd :data-axis="name">{{ value }}</dd></div>
          </dl>
          <div class="tfp-muted tfp-small console-reason">{{ p.arm.reason }}</div>
        </section>

        <section v-if="p.takes" id="takes" class="tfp-card">
          <h2 class="tfp-heading">Usable takes</h2>
          <div><span class="console-count">{{ p.takes.usable }}</span> of {{ p.takes.wanted }}</div>
          <div class="console-bar tone-good"><i :style="{ width: percent(p.takes.usable / p.takes.wanted) }"></i></div>
          <div class="tfp-muted tfp-small">{{ p.takes.facts }}</div>
          <div v-if="p.takes.buttons.length" class="tfp-row">
            <button v-for="b in p.takes.buttons" :key="b.label" class="console-button small" :disabled="!canPress" @click="press(b)">
              {{ b.label }} <kbd>{{ cap(b.key) }}</kbd>
            </button>
          </div>
        </section>

        <section v-if="p.trials" id="trials" class="tfp-card">
          <h2 class="tfp-heading">Successes <span class="console-aside">{{ p.trials.done }} of {{ p.trials.total }} trials run</span></h2>
          <div v-for="score in p.trials.scores" class="console-score">
            <div class="tfp-row">
              <span class="tfp-grow">{{ score.checkpoint }}</span>
              <span v-if="score.rate !== null" class="console-count">{{ score.count }}</span>
            </div>
            <div class="console-bar tone-info">
              <template v-if="score.rate !== null">
                <i class="console-interval" :style="{ left: percent(score.interval[0]), right: percent(1 - score.interval[1]) }"></i>
                <i class="console-point" :style="{ left: percent(score.rate) }"></i>
              </template>
            </div>
            <div class="tfp-muted tfp-small">{{ score.words }}</div>
          </div>
        </section>

        <section v-if="p.streams.length" id="streams" class="tfp-card console-streams">
          <h2 class="tfp-heading">Streams</h2>
          <div v-for="stream in p.streams" :class="stream.warning ? 'tone-bad' : 'tone-good'">
            <i></i><span class="tfp-ellipsis">{{ stream.topic }}</span><span>{{ stream.rate }}</span>
            <b v-if="stream.warning">{{ stream.warning }}</b>
          </div>
        </section>

        <section v-if="p.notices.length" id="notices" class="tfp-card" role="log">
          <h2 class="tfp-heading">Messages</h2>
          <div v-for="(notice, age) in p.notices" class="tfp-small"
            :class="age ? 'tfp-muted' : 'tfp-notice tone-' + notice.tone">{{ notice.text }}</div>
        </section>
      </aside>
    </main>
    <div v-show="reviewing" id="review"><slot></slot></div>
  </div>
</template>

<script>
import { Driving } from "tfp_driving";
import { Link } from "tfp_link";

const KEY_NAMES = { ArrowUp: "w", ArrowDown: "s", ArrowLeft: "a", ArrowRight: "d" };
const KEY_CAPS = { enter: "Enter", escape: "Esc", backspace: "Backspace" };
// A double click must not also press the button that takes the first one's place.
const SETTLE_MS = 500;

export default {
  props: { tab: String, firstView: String, hasReview: Boolean },
  data() {
    return {
      p: {},
      live: false,
      connected: false,
      settling: false,
      reviewing: false,
      focused: document.hasFocus(),
      visible: !document.hidden,
      view: this.firstView,
      views: { cameras: "Cameras", input: "Network's input", overlay: "Line up", none: "Hide" },
      captions: {},
      held: [],
      pad: "",
    };
  },
  computed: {
    inControl() {
      return this.p.role === "control";
    },
    canDrive() {
      return this.live && this.inControl && !this.reviewing;
    },
    canPress() {
      return this.canDrive && !this.settling;
    },
    shownView() {
      return this.reviewing || !this.visible ? "none" : this.view;
    },
    padAdvice() {
      if (this.pad === "connected") return `Gamepad connected. ${this.p.driving.pad}`;
      if (this.pad === "unknown") return "The browser does not know this gamepad's layout. Try another pad or browser.";
      if (!isSecureContext) return "Browsers may offer a gamepad only on localhost. Reach this page through ssh -L.";
      return "To drive with a gamepad, connect it and press any of its buttons.";
    },
  },
  watch: {
    shownView(view) {
      this.link.send({ type: "show", view });
    },
    canDrive() {
      this.driving.letGo();
    },
    "p.trials.phase"(phase) {
      if (phase !== "verdict") return;
      this.driving.letGo();
      this.settle();
    },
    "p.alarming"(alarming) {
      if (alarming && this.inControl) this.beep();
    },
  },
  created() {
    this.canvases = {};
    this.link = new Link(this.tab, {
      opened: () => this.link.send({ type: "show", view: this.shownView }),
      update: (panels) => Object.assign(this.p, panels),
      picture: this.paint,
      live: (live) => {
        this.live = live;
        this.connected = this.link.socket.readyState === WebSocket.OPEN;
      },
    });
    const report = (keys, pad) => {
      if (keys.join() !== this.held.join()) this.held = keys;
      this.link.send({ type: "drive", keys, pad });
    };
    this.driving = new Driving(report, () => this.canDrive, (pad) => (this.pad = pad));
    this.listeners = new AbortController();
    const options = { capture: true, signal: this.listeners.signal };
    window.addEventListener("keydown", this.keyDown, options);
    // Some browsers press the focused button when Space comes up.
    window.addEventListener("keyup", (event) => this.isStop(event) && event.preventDefault(), options);
    for (const name of ["focus", "blur"]) {
      window.addEventListener(name, () => (this.focused = document.hasFocus()), options);
    }
    document.addEventListener("visibilitychange", () => (this.visible = !document.hidden), options);
  },
  unmounted() {
    this.listeners.abort();
    this.driving.close();
    this.link.close();
  },
  methods: {
    stop() {
      this.link.send({ type: "stop" });
      this.driving.letGo();
    },
    isStop(event) {
      return event.key === " " && !event.target.matches?.("textarea, input[type=text]");
    },
    press(button) {
      this.link.send({ type: button.type, name: button.name });
      if (button.type === "key" || button.name === "marker") return;
      this.settle();
    },
    settle() {
      this.settling = true;
      clearTimeout(this.settled);
      this.settled = setTimeout(() => (this.settling = false), SETTLE_MS);
    },
    holdKey(source, key) {
      if (key === "c") this.link.send({ type: "key", name: key });
      this.driving.hold(source, key);
    },
    keyDown(event) {
      if (this.isStop(event)) {
        event.preventDefault();
        event.stopPropagation();
        if (!event.repeat) this.stop();
        return;
      }
      // A shortcut is the browser's. macOS also reports no releases while Command is down.
      if ((event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph")) {
        this.driving.letGo();
        return;
      }
      if (!this.canDrive) return;
      const key = KEY_NAMES[event.key] ?? event.key.toLowerCase();
      if (key === "enter" && event.target.matches?.("button:focus-visible") && this.tabbed) return;
      this.tabbed = key === "tab" || (this.tabbed && key === "shift");
      const { step, takes, driving } = this.p;
      const buttons = [step.buttons, takes?.buttons, driving?.speeds, driving?.buttons].flatMap((some) => some ?? []);
      const button = buttons.find((button) => button.key === key);
      const jogs = driving?.groups.some((group) => group.keys.some(([name]) => name === key));
      if (button || jogs || key === "enter") event.preventDefault();
      // S, F and D also give verdicts, so they count only once the operator has stopped jogging.
      if (button && jogs && this.settling) this.settle();
      if (event.repeat) return;
      if (button) {
        if (this.canPress || button.type === "key" || button.name === "marker") this.press(button);
      } else if (jogs) {
        this.holdKey(event.code, key);
      } else if (key === "v") {
        const names = Object.keys(this.views);
        this.view = names[(names.indexOf(this.view) + 1) % names.length];
      }
    },
    async paint(name, caption, bitmap) {
      this.captions[name] = caption;
      if (!this.canvases[name]) await this.$nextTick();
      const canvas = this.canvases[name];
      if (bitmap && (canvas.width !== bitmap.width || canvas.height !== bitmap.height)) {
        canvas.width = bitmap.width;
        canvas.height = bitmap.height;
      }
      const context = canvas.getContext("2d");
      if (bitmap) context.drawImage(bitmap, 0, 0);
      else context.clearRect(0, 0, canvas.width, canvas.height);
      bitmap?.close();
    },
    beep() {
      this.audio ??= new AudioContext();
      const tone = new OscillatorNode(this.audio, { frequency: 880 });
      tone.connect(new GainNode(this.audio, { gain: 0.1 })).connect(this.audio.destination);
      tone.start();
      tone.stop(this.audio.currentTime + 0.15);
    },
    cap(key) {
      return KEY_CAPS[key] ?? key.toUpperCase();
    },
    percent(share) {
      return `${100 * Math.min(share, 1)}%`;
    },
    bars(gains) {
      return gains.map((gain, channel) => `M${channel} 1v${-gain}h0.8V1z`).join("");
    },
    // All joints share one scale, which small changes do not fill, so that rest looks like rest.
    line(changes) {
      const most = Math.max(5, ...this.p.plan.joints.flatMap((joint) => joint.changes.map(Math.abs)));
      return changes.map((change, at) => `${at / Math.max(changes.length - 1, 1)},${-change / most}`).join(" ");
    },
  },
};
</script>
