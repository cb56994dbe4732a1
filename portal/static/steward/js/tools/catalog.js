// The tools that this user may run, and the words for them.
import { AGENT, list } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { gettext } from "../lib/i18n.js";

const TIERS = { 1: gettext("Runs at once"), 2: gettext("Asks first"), 3: gettext("Plan only") };
const LABELS = new Map(
  Object.entries({
    board_filters: gettext("Filters"),
    board_id: gettext("Board"),
    bottom: gettext("Lowest rows"),
    calculate: gettext("Calculations"),
    columns: gettext("Columns"),
    compare: gettext("Compare with"),
    condition: gettext("Condition"),
    contains: gettext("Contains"),
    dates: gettext("Period"),
    days: gettext("Days"),
    definition: gettext("Definition"),
    description: gettext("Description"),
    dimension: gettext("Dimension"),
    end_date: gettext("End date"),
    engine: gettext("Engine"),
    fill: gettext("Fill gaps"),
    filters: gettext("Filters"),
    grain: gettext("Time unit"),
    group_by: gettext("Group by"),
    having: gettext("That have"),
    limit: gettext("Limit"),
    list: gettext("What to list"),
    metric: gettext("Metric"),
    name: gettext("Name"),
    new_name: gettext("New name"),
    per: gettext("Rank within"),
    period: gettext("Period"),
    query: gettext("Search words"),
    questions: gettext("Questions"),
    reason: gettext("Reason"),
    schema: gettext("Schema"),
    series: gettext("Colour by"),
    share_of: gettext("Share of"),
    sort: gettext("Sort order"),
    source: gettext("Source"),
    sql: "SQL",
    start_date: gettext("Start date"),
    synonyms: gettext("Synonyms"),
    table: gettext("Table"),
    tables: gettext("Tables"),
    top: gettext("Highest rows"),
    type: gettext("Chart type"),
    without: gettext("That have no"),
    x: gettext("Axis"),
    y: gettext("Column to chart"),
    zero: gettext("Start at zero"),
  }),
);
const loaded = new Map();

async function toolsAt(url) {
  const forget = (error) => {
    loaded.delete(url);
    throw error;
  };
  if (!loaded.has(url)) loaded.set(url, list(url).catch(forget));
  return (await loaded.get(url)).items;
}

/** Those that this user can make use of. */
export function listedTools() {
  return toolsAt(`${AGENT}/tools`);
}

/** A model, or an old chat, may name a tool that the menu does not list. */
export async function findTool(name) {
  const among = (tools) => tools.find((candidate) => candidate.name === name);
  const tool = among(await listedTools()) ?? among(await toolsAt(`${AGENT}/tools?all=true`));
  if (!tool) throw new Error(gettext("This tool is not available to you."));
  return tool;
}

export function tierBadge({ tier }) {
  return el("span", { class: `tier tier-${tier}` }, TIERS[tier]);
}

/** The first sentence of a description. The rest is advice for a model. */
export function summary({ description }) {
  return description.split(/(?<=\.) /)[0];
}

export function argumentLabel(name) {
  return LABELS.get(name) ?? name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
}
