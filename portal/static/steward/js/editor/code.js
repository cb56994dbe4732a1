import * as cm from "../../vendor/codemirror.js";
import { gettext } from "../lib/i18n.js";
import { catalogCompletion } from "./completion.js";

/** Takes an engine's `highlighting`. */
function defineDialect({ base, ...changes }) {
  const { spec } = cm[base];
  for (const key of ["keywords", "types"]) if (changes[key]) changes[key] = `${spec[key] ?? ""} ${changes[key]}`;
  return cm.SQLDialect.define({ ...spec, ...changes });
}

const PHRASES = {
  Find: gettext("Find"),
  Replace: gettext("Replace"),
  next: gettext("Next"),
  previous: gettext("Previous"),
  all: gettext("Select all"),
  "match case": gettext("Match case"),
  regexp: gettext("Regular expression"),
  "by word": gettext("Whole words"),
  replace: gettext("Replace"),
  "replace all": gettext("Replace all"),
  close: gettext("Close"),
  Completions: gettext("Completions"),
};

const COMPLETING = [
  { key: "Enter", run: dropUnwanted },
  { key: "Tab", run: cm.acceptCompletion },
  ...cm.completionKeymap,
];

/** After an alias or a finished word, Enter means a new line, whatever the list happens to offer first. */
function dropUnwanted(view) {
  const { state } = view;
  if (cm.selectedCompletionIndex(state) !== 0) return false;
  const { head } = state.selection.main;
  const [typed, word] = state
    .sliceDoc(Math.max(head - 200, 0), head)
    .toLowerCase()
    .match(/\.?([\p{L}\p{N}_$]*)$/u);
  const offered = cm.selectedCompletion(state).label.toLowerCase();
  if (/^\w$/.test(typed) || offered === word || !offered.includes(word)) cm.closeCompletion(view);
  return false;
}

/** One text of SQL, with its own undo history. */
export class Code {
  #language = new cm.Compartment();

  /** `keys` maps a key such as "Mod-Enter" to what it does. `onChange` hears of edits, and `onSelect` of any move. */
  constructor(text, { keys, onChange, onSelect }) {
    const own = Object.entries(keys).map(([key, act]) => ({ key, run: () => (act(), true) }));
    const standard = [...cm.closeBracketsKeymap, ...cm.defaultKeymap, ...cm.searchKeymap, ...cm.historyKeymap];
    this.view = new cm.EditorView({
      doc: text,
      extensions: [
        cm.keymap.of([...own, ...COMPLETING, ...standard]),
        this.#language.of([]),
        cm.lineNumbers(),
        cm.highlightActiveLineGutter(),
        cm.history(),
        cm.drawSelection(),
        cm.indentOnInput(),
        cm.bracketMatching(),
        cm.closeBrackets(),
        cm.highlightSelectionMatches(),
        cm.syntaxHighlighting(cm.classHighlighter),
        cm.placeholder(gettext("Write a SELECT, or pick a table from the list.")),
        cm.EditorState.allowMultipleSelections.of(true),
        cm.EditorState.phrases.of(PHRASES),
        cm.EditorView.lineWrapping,
        cm.EditorView.cspNonce.of(document.querySelector("meta[name=style-nonce]").nonce),
        cm.EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        cm.EditorView.updateListener.of(({ docChanged, selectionSet }) => {
          if (docChanged) onChange();
          else if (selectionSet) onSelect();
        }),
      ],
    });
  }

  setSource(source, { highlighting } = {}) {
    const dialect = highlighting ? defineDialect(highlighting) : cm.StandardSQL;
    const keywords = cm.keywordCompletionSource(dialect, true);
    const override = [
      catalogCompletion(source),
      (context) => (context.matchBefore(/\.\w*/) ? null : keywords(context)),
    ];
    this.view.dispatch({
      effects: this.#language.reconfigure([
        dialect.language,
        cm.autocompletion({ override, icons: false, defaultKeymap: false }),
      ]),
    });
  }

  get text() {
    return this.view.state.doc.toString();
  }

  /** The editor has one kind of line end, whatever `text` has. */
  holds(text) {
    return this.view.state.toText(text).eq(this.view.state.doc);
  }

  get selected() {
    const { from, to } = this.view.state.selection.main;
    return this.view.state.sliceDoc(from, to).trim();
  }

  /** What Run would run. */
  get query() {
    return this.selected || this.text.trim();
  }

  /** Where `old` is: the selection, or else its only occurrence. Of several, one may be the start of another query. */
  #placeOf(old) {
    if (this.selected === old) return this.text.indexOf(old, this.view.state.selection.main.from);
    const from = this.text.indexOf(old);
    return from === this.text.lastIndexOf(old) ? from : -1;
  }

  /** Put `text` in the place of `old`, or at the end if that has no place, as one step of the undo history. */
  replace(old, text) {
    const whole = this.text;
    const from = old ? this.#placeOf(old) : -1;
    const gap = from < 0 && whole.trim() ? `${whole.trimEnd().endsWith(";") ? "" : "\n;"}\n\n` : "";
    const range = from < 0 ? { from: whole.length } : { from, to: from + old.length };
    const insert = this.view.state.toText(gap + text);
    const head = range.from + insert.length;
    const alone = from < 0 ? !gap : old.trim() === whole.trim();
    this.view.dispatch({
      changes: { ...range, insert },
      selection: { anchor: alone ? head : range.from + gap.length, head },
      annotations: cm.isolateHistory.of("full"),
      scrollIntoView: true,
    });
  }

  insert(text) {
    this.view.dispatch(this.view.state.replaceSelection(text), { scrollIntoView: true });
    this.view.focus();
  }

  /** Set the whole text. This too can be undone. */
  restore(text) {
    if (this.holds(text)) return;
    this.view.dispatch({
      changes: { from: 0, to: this.text.length, insert: text },
      annotations: cm.isolateHistory.of("full"),
    });
  }
}
