// The compatibility table, from `poolfix explain operators`.

import { showCell } from "./cell.js";
import { emptyFolder } from "./command.js";
import { byId, chip, counted, EVIDENCE, fill, h, toneOf } from "./dom.js";

const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

let started;

/** One column for each runtime, with its newest release in front; or one for each release. */
function columnsOf(runtimes, chosen) {
    if (chosen < 0) {
        return runtimes.map(({ name, evidence, releases }, index) => (
            {
                label: name,
                target: name,
                evidence,
                index,
                release: releases.length - 1,
                isWhole: true,
            }
        ));
    }
    return runtimes[chosen].releases.map(({ id, versions, evidence }, release) => (
        { label: versions, target: id, evidence, index: chosen, release }
    ));
}

function cell(operator, column, meanings) {
    const { releases } = operator.runtimes[column.index];
    const status = releases[column.release];
    const { tone, sign } = toneOf(status);
    const differ = column.isWhole && releases.some((other) => other !== status);
    const label = `${operator.name} on ${column.target}: ${meanings[status]} (${column.evidence})`;
    const href = `#operators/${operator.name}/${column.target}`;
    const history = differ && h("span.history", releases.map((one) => h(`i.${toneOf(one).tone}`)));
    const properties = { href, title: label, ariaLabel: label, tabIndex: -1 };
    return h("td", h(`a.chip.${tone}.${column.evidence}`, properties, sign, history));
}

function matches(operator, columns, query) {
    const sayings = columns.flatMap(({ index }) => operator.runtimes[index].faults).map((f) =>
        f.says
    );
    const text = [operator.name, ...sayings].join(" ").toLowerCase();
    return query.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

function draw({ runtimes, operators, statuses }) {
    const columns = columnsOf(runtimes, byId("columns").selectedIndex - 1);
    const query = byId("search").value.trim();
    const isNamed = (operator) => operator.name.toLowerCase().includes(query.toLowerCase());
    const found = operators.filter((operator) => matches(operator, columns, query));
    found.sort((one, other) => isNamed(other) - isNamed(one));
    const headings = columns.map(({ label, evidence }) =>
        h(`th.${evidence}`, { scope: "col", title: evidence }, h("span", label))
    );
    const rows = found.map((operator) => {
        const link = h("a", { href: `#operators/${operator.name}`, tabIndex: -1 }, operator.name);
        return h(
            "tr",
            h("th", { scope: "row" }, link),
            columns.map((c) => cell(operator, c, statuses)),
        );
    });
    const head = h("thead", h("tr", h("th", { scope: "col" }, "Operator"), headings));
    fill(byId("support"), head, h("tbody", rows)).parentElement.hidden = found.length === 0;
    rows[0]?.querySelector("a").removeAttribute("tabindex");
    fill(
        byId("found"),
        found.length > 0 ? counted(found.length, "operator") : "No operator matches.",
    );
}

/** The table is one stop for Tab, and the arrows move inside it. */
function moveFocus(event) {
    const from = event.target.closest("td, th");
    if (!STEPS[event.key] || !from || event.altKey) return;
    const [down, right] = STEPS[event.key];
    const row = byId("support").rows[from.parentElement.rowIndex + down];
    const link = row?.cells[from.cellIndex + right]?.querySelector("a");
    if (!link) return;
    event.preventDefault();
    byId("support").querySelector("a:not([tabindex])").tabIndex = -1;
    link.removeAttribute("tabindex");
    link.focus();
}

function drawLegend(statuses) {
    fill(
        byId("legend"),
        h(
            "div.chips",
            Object.entries(statuses).map(([word, text]) => chip(word, "measured", text)),
        ),
        h(
            "div.chips",
            Object.entries(EVIDENCE).map(([evidence, meaning]) =>
                h("span", chip("right", evidence, evidence), ` ${meaning}`)
            ),
        ),
    );
}

async function start() {
    const table = await emptyFolder.json(["explain", "operators"]);
    byId("columns").append(...table.runtimes.map(({ name }) => h("option", `${name} by release`)));
    byId("search").oninput = byId("columns").onchange = () => draw(table);
    byId("support").onkeydown = moveFocus;
    drawLegend(table.statuses);
    draw(table);
}

/** With an operator, and perhaps a target, it opens that cell. */
export async function showOperators(operator, target) {
    await (started ??= start().catch((error) => fill(byId("found"), error.message)));
    if (operator) await showCell(operator, target);
    else byId("cell").close();
}
