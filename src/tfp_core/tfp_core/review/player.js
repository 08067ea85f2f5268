// Playback runs in the browser, which asks the server only for the pictures that it shows.

const SPEEDS = [1, 2, 4, 0.25, 0.5];
const STALE_S = 0.5;
const EPSILON_S = 1e-6;
const LABEL_SHARE = 0.16; // of the timeline's width, which an event's label needs

// The index of the latest of `times` at or before `time`, or 0.
function latest(times, time) {
  let low = 0;
  let high = times.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time + EPSILON_S) low = middle;
    else high = middle;
  }
  return low;
}

// SVG paths in a unit square. A joint that hardly moves stays flat, instead of showing its noise.
function withPaths(joint) {
  const known = [...joint.state, ...joint.command].filter((value) => value !== null);
  const low = Math.min(...known);
  const high = Math.max(...known);
  const range = Math.max(high - low, 0.02);
  const path = (values) =>
    values
      .map((value, index) => {
        if (value === null) return "";
        const y = 0.5 - (0.8 * (value - (low + high) / 2)) / range;
        const pen = index && values[index - 1] !== null ? "L" : "M";
        return `${pen}${(index / (values.length - 1)).toFixed(5)} ${y.toFixed(3)}`;
      })
      .join("");
  return { ...joint, statePath: path(joint.state), commandPath: path(joint.command) };
}

// A label runs up to the next event of its line, or turns to the left if there is more room.
function withRoom(events, duration) {
  const shares = events.map((event) => event.at / (duration || 1));
  return events.map((event, index) => {
    const after = (shares[index + 1] ?? 1) - shares[index];
    const before = shares[index] - (shares[index - 1] ?? -LABEL_SHARE) - LABEL_SHARE;
    const flipped = after < LABEL_SHARE && before > after;
    const room = Math.min(flipped ? before : after, LABEL_SHARE);
    return { ...event, flipped, room: room > LABEL_SHARE / 3 && `${100 * room}cqw` };
  });
}

// One request at a time, so that a slow link skips frames instead of falling behind.
const Picture = {
  template: `
    <figure class="tfp-picture" :style="{ aspectRatio: camera.size.join('/') }">
      <img v-show="shown !== null && !failed" :src="source + loading" :alt="camera.name" :data-frame="shown"
           @load="settle(false)" @error="settle(true)">
      <div v-if="shown === null || failed" class="review-no-picture">
        {{ failed ? "This picture cannot be read. Try another frame, or see the terminal." : "Reading pictures…" }}
      </div>
      <figcaption class="tfp-caption tfp-ellipsis">{{ camera.name }}{{ remark }}</figcaption>
    </figure>`,
  props: { camera: Object, source: String, time: Number },
  data() {
    return { loading: latest(this.camera.times, this.time), shown: null, failed: false };
  },
  computed: {
    wanted() {
      return latest(this.camera.times, this.time);
    },
    remark() {
      const age = this.time - this.camera.times[this.wanted];
      if (Math.abs(age) <= STALE_S) return "";
      return age > 0 ? ` · ${age.toFixed(1)} s old` : ` · starts in ${(-age).toFixed(1)} s`;
    },
  },
  watch: {
    wanted(frame) {
      if (this.shown === this.loading) this.loading = frame;
    },
  },
  methods: {
    settle(failed) {
      this.failed = failed;
      this.shown = this.loading;
      this.loading = this.wanted;
    },
  },
};

export default {
  components: { Picture },
  template: `
    <section class="tfp-card review-player">
      <div v-if="!take" class="tfp-placeholder tfp-muted">
        {{ failed ? "The take could not be fetched. Reload the page." : "Opening the take…" }}
      </div>
      <template v-else>
        <div v-if="take.cameras.length" :class="['review-pictures', { enlarged: isEnlarged }]" :style="grid">
          <template v-for="(camera, index) in take.cameras" :key="loaded + index">
            <Picture v-if="!isEnlarged || enlarged === index" :camera="camera" :source="loaded + index + '/'" :time="time"
                     :class="{ 'review-cut-picture': isCut }" @click="enlarged = isEnlarged ? null : index" />
          </template>
        </div>
        <div v-else class="tfp-notice tone-neutral">This bag has no stamped pictures, so only its joints are shown.</div>
        <div class="tfp-row review-transport">
          <q-btn v-bind="plain" icon="chevron_left" aria-label="Previous frame" title="Previous frame (←)" @click="step(-1)" />
          <q-btn unelevated color="primary" class="tfp-button" :icon="playing ? 'pause' : 'play_arrow'"
                 :aria-label="playing ? 'Pause' : 'Play'" @click="toggle" />
          <q-btn v-bind="plain" icon="chevron_right" aria-label="Next frame" title="Next frame (→)" @click="step(1)" />
          <q-btn flat no-caps class="tfp-button review-speed" :label="speed + '×'" title="Speed" @click="nextSpeed" />
          <div class="tfp-grow review-clock">
            <b>{{ take.times[frame].toFixed(2) }}</b> <span class="tfp-muted">/ {{ duration.toFixed(2) }} s</span>
          </div>
          <div class="tfp-row">
            <q-btn v-bind="plain" :disable="!editable" icon="flag" label="Mark" @click="edit('mark')" />
            <q-btn v-bind="plain" :disable="!editable" label="Trim start" title="Trim off what comes before this frame" @click="edit('start')" />
            <q-btn v-bind="plain" :disable="!editable" label="Trim end" title="Trim off what comes after this frame" @click="edit('end')" />
          </div>
        </div>
        <div class="review-lanes" :style="{ '--label': labelWidth }">
          <div class="review-lane review-events">
            <span class="review-label">Frame <b>{{ frame }}</b></span>
            <div class="review-track">
              <div v-for="span in overlay.holds" class="review-hold" :style="across(span)"></div>
              <div v-for="event in events" :class="['review-event', event.kind, { flipped: event.flipped }]" :style="{ left: share(event.at) }">
                <span v-if="event.room" class="tfp-ellipsis" :style="{ maxWidth: event.room }">{{ event.label }}</span>
              </div>
            </div>
          </div>
          <div v-if="overlay.control.length" class="review-lane review-control">
            <span class="review-label">Control <b>{{ inControl }}</b></span>
            <div class="review-track">
              <div v-for="part in overlay.control" :class="part.who" :style="across(part.span)"><span>{{ part.who }}</span></div>
            </div>
          </div>
          <div v-for="joint in take.joints" class="review-lane review-joint">
            <span class="review-label" :title="joint.name"><span class="tfp-ellipsis">{{ joint.name }}</span><b>{{ position(joint) }}</b></span>
            <svg class="review-track" viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
              <path class="command" :d="joint.commandPath" /><path :d="joint.statePath" />
            </svg>
          </div>
          <div class="review-scrubber" role="slider" tabindex="0" aria-label="Time" aria-valuemin="0"
               :aria-valuemax="duration" :aria-valuenow="take.times[frame]" @pointerdown="grab" @pointermove="drag">
            <template v-if="overlay.kept">
              <div class="review-cut" :style="across([0, overlay.kept[0]])"></div>
              <div class="review-cut" :style="across([overlay.kept[1], duration])"></div>
            </template>
            <div class="review-playhead" :style="{ left: share(time) }"></div>
          </div>
        </div>
        <div class="tfp-row tfp-small tfp-muted review-help">
          <span v-if="take.joints.length" class="review-legend"><i></i>measured <i class="command"></i>commanded</span>
          <span v-else>This bag has no joint states.</span>
          <span class="tfp-grow"></span>
          <span v-for="(action, keys) in help" class="review-keys"><span class="tfp-key">{{ keys }}</span> {{ action }}</span>
        </div>
      </template>
    </section>`,
  props: { id_: String, source: String, overlay: Object, editable: Boolean, shortcuts: Boolean },
  emits: ["edit"],
  data: () => ({
    take: null,
    loaded: "",
    failed: false,
    time: 0,
    playing: false,
    enlarged: null, // the camera that is shown alone
    speed: 1,
    plain: { outline: true, noCaps: true, noWrap: true, color: "dark", class: "tfp-button" },
  }),
  computed: {
    duration() {
      return this.take.times.at(-1);
    },
    frame() {
      return latest(this.take.times, this.time);
    },
    grid() {
      const count = this.take.cameras.length;
      const columns = count === 4 ? 2 : Math.min(count, 3);
      return { "--columns": columns, "--rows": Math.ceil(count / columns) };
    },
    isEnlarged() {
      return this.enlarged !== null && this.enlarged < this.take.cameras.length;
    },
    labelWidth() {
      const letters = Math.max(10, ...this.take.joints.map((joint) => joint.name.length));
      return `${Math.min(80 + 7 * letters, 280)}px`;
    },
    isCut() {
      const [start, end] = this.overlay.kept ?? [0, Infinity];
      const shown = this.take.times[this.frame];
      return shown < start - EPSILON_S || shown > end + EPSILON_S;
    },
    inControl() {
      return this.overlay.control.findLast((part) => part.span[0] <= this.time)?.who;
    },
    events() {
      const of = (kind) => this.overlay.events.filter((event) => event.kind === kind);
      return [...withRoom(of("recorded"), this.duration), ...withRoom(of("mark"), this.duration)];
    },
    help() {
      const letters = { Space: "play", M: "mark", "I O": "trim" };
      return { "← →": "frame", "↑ ↓": "take", ...(this.shortcuts ? letters : {}) };
    },
  },
  watch: { source: { handler: "open", immediate: true } },
  mounted() {
    document.addEventListener("keydown", this.press);
  },
  unmounted() {
    this.playing = false;
    document.removeEventListener("keydown", this.press);
  },
  methods: {
    async open(source) {
      Object.assign(this, { take: null, failed: false, time: 0, playing: false });
      if (!source) return;
      const take = await fetch(source)
        .then((response) => (response.ok ? response.json() : null))
        .catch(() => null);
      if (source !== this.source) return;
      this.failed = !take;
      this.loaded = source;
      this.take = take && Object.freeze({ ...take, joints: take.joints.map(withPaths) });
    },
    share(time) {
      return `${100 * Math.min(Math.max(time / (this.duration || 1), 0), 1)}%`;
    },
    across([start, end]) {
      return { left: this.share(start), right: `calc(100% - ${this.share(end)})` };
    },
    position(joint) {
      const place = (this.time / (this.duration || 1)) * (joint.state.length - 1);
      const [before, after] = [Math.floor, Math.ceil].map((round) => joint.state[round(place)]);
      if (before === null || after === null) return after?.toFixed(3) ?? "–";
      return (before + (after - before) * (place % 1)).toFixed(3);
    },
    seek(time) {
      if (!this.take) return;
      this.playing = false;
      this.time = Math.min(Math.max(time, 0), this.duration);
    },
    // To the frame nearest a time, since an event or a pointer falls between two.
    seekFrame(time) {
      if (!this.take) return;
      const { times } = this.take;
      const before = times[latest(times, time)];
      const after = times[latest(times, time) + 1] ?? Infinity;
      this.seek(after - time < time - before ? after : before);
    },
    step(frames) {
      this.seek(this.take.times[this.frame + frames] ?? this.time);
    },
    grab(event) {
      event.currentTarget.setPointerCapture(event.pointerId);
      this.drag(event);
    },
    drag(event) {
      if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
      const box = event.currentTarget.getBoundingClientRect();
      this.seekFrame(((event.clientX - box.left) / box.width) * this.duration);
    },
    nextSpeed() {
      this.speed = SPEEDS[(SPEEDS.indexOf(this.speed) + 1) % SPEEDS.length];
    },
    toggle() {
      this.playing = !this.playing;
      cancelAnimationFrame(this.request);
      if (!this.playing) return;
      if (this.time >= this.duration) this.time = 0;
      let last = performance.now();
      const advance = () => {
        this.playing &&= Boolean(this.$el.offsetParent);
        if (!this.playing) return;
        const now = performance.now();
        this.time = Math.min(this.time + (this.speed * (now - last)) / 1000, this.duration);
        this.playing = this.time < this.duration;
        last = now;
        this.request = requestAnimationFrame(advance);
      };
      this.request = requestAnimationFrame(advance);
    },
    edit(action) {
      if (this.editable) this.$emit("edit", { id: this.id_, action, seconds: this.take.times[this.frame] });
    },
    press(event) {
      if (!this.take || !this.$el.offsetParent || event.altKey || event.ctrlKey || event.metaKey) return;
      const move = (sign) => (event.shiftKey ? this.seek(this.time + sign) : this.step(sign));
      const once = (action) => () => event.repeat || action();
      const letters = {
        " ": once(this.toggle),
        m: once(() => this.edit("mark")),
        i: once(() => this.edit("start")),
        o: once(() => this.edit("end")),
      };
      const action = {
        arrowleft: () => move(-1),
        arrowright: () => move(1),
        home: () => this.seek(0),
        end: () => this.seek(Infinity),
        ...(this.shortcuts ? letters : {}),
      }[event.key.toLowerCase()];
      if (!action) return;
      event.preventDefault();
      if (event.key === " ") document.activeElement?.blur(); // or it would press that button too
      action();
    },
  },
};
