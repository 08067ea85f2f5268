// The list of takes. It also tells the server, while the review is in sight, to keep it up to date.
// It hides itself when empty, because NiceGUI drops the events of an element that the server hid.

const WATCH_MS = 400;
const REMEMBERED = "tfp-review-take";
const FILTERS = {
  All: () => true,
  Problems: (row) => row.tone === "bad" || row.tone === "warn",
  Discarded: (row) => row.verdict === "discarded",
};

export default {
  template: `
    <nav v-show="rows.length" class="tfp-card review-list" aria-label="Takes">
      <div class="review-summary">
        <div v-for="[figure, remark] in summary"><b>{{ figure }}</b><div class="tfp-small tfp-muted">{{ remark }}</div></div>
      </div>
      <div class="review-choice">
        <button v-for="name in filters" :aria-pressed="name === filter" @click="filter = name">
          {{ name }}
        </button>
      </div>
      <div class="review-rows" ref="rows">
        <button v-for="row in shown" :key="row.id" class="review-row" :aria-current="row.id === selected"
                :title="row.name + '\\n' + row.detail" @click="$emit('choose', row.id)">
          <span class="review-name tfp-ellipsis"><bdi>{{ row.name }}</bdi></span>
          <span :class="['tfp-badge', 'tone-' + row.tone]">{{ row.verdict }}</span>
          <span class="review-detail tfp-ellipsis">{{ row.detail }}</span>
        </button>
        <div v-if="!shown.length" class="tfp-muted review-none">There are none. Choose All to see the rest.</div>
      </div>
    </nav>`,
  props: { rows: Array, summary: Array, selected: String },
  emits: ["look", "choose"],
  data: () => ({ filter: "All", filters: Object.keys(FILTERS) }),
  computed: {
    shown() {
      return this.rows.filter(FILTERS[this.filter]);
    },
  },
  watch: {
    async selected(id) {
      if (id) sessionStorage.setItem(REMEMBERED, id);
      await this.$nextTick();
      const list = this.$refs.rows;
      const row = list.querySelector("[aria-current=true]");
      if (!row) return;
      // Not scrollIntoView, which would move the whole page.
      const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
      list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), row.offsetTop);
    },
  },
  mounted() {
    this.timer = setInterval(this.look, WATCH_MS);
    document.addEventListener("keydown", this.press);
    this.look();
  },
  unmounted() {
    clearInterval(this.timer);
    document.removeEventListener("keydown", this.press);
  },
  methods: {
    inSight() {
      return !document.hidden && Boolean(this.$el.parentElement?.offsetParent);
    },
    look() {
      if (this.inSight() && window.socket?.connected) this.$emit("look", sessionStorage.getItem(REMEMBERED) ?? "");
    },
    press(event) {
      const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!step || !this.inSight() || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      const next = this.shown[this.shown.findIndex((row) => row.id === this.selected) + step];
      if (next) this.$emit("choose", next.id);
    },
  },
};
