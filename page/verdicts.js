// The table of verdicts, which is also where targets are chosen.

import { byId, chip, EVIDENCE, fill, h } from "./dom.js";

const versionsOf = (id) => id.split("@")[1] ?? "";
const firstVersion = (id) => versionsOf(id).split(/[-+]/)[0];

/** Joins neighbouring releases that have one verdict. */
function runsOf(verdicts) {
    const runs = [];
    for (const { target, verdict } of verdicts) {
        if (runs.at(-1)?.verdict !== verdict) runs.push({ verdict, targets: [] });
        runs.at(-1).targets.push(target);
    }
    return runs;
}

function rangeOf(targets) {
    const first = firstVersion(targets[0]);
    const last = versionsOf(targets.at(-1)).split("-").at(-1);
    return last.endsWith("+") ? `${first}+` : first === last ? first : `${first}–${last}`;
}

class Row {
    constructor(runtime) {
        this.runtime = runtime;
        this.box = h("input", { type: "checkbox", checked: runtime.default, value: runtime.name });
        this.release = h(
            "select",
            { ariaLabel: `Release of ${runtime.name}` },
            h("option", { value: runtime.name }, "any release"),
            runtime.targets.map(({ id }) => h("option", { value: id }, versionsOf(id))),
        );
        this.before = h("td.before");
        this.after = h("td.after");
        const label = h("label", { title: runtime.title }, this.box, runtime.name);
        const name = h("th", { scope: "row" }, h("div", label, this.release));
        this.element = h("tr", name, this.before, this.after);
        this.element.dataset.runtime = runtime.name;
        this.element.onchange = () => this.#offerReleases();
        this.#offerReleases();
    }

    #offerReleases() {
        this.release.hidden = !this.box.checked || this.runtime.targets.length < 2;
    }

    show(cell, verdicts) {
        const own = verdicts.filter(({ target }) => target.split("@")[0] === this.runtime.name);
        const runs = runsOf(own);
        const chips = runs.map(({ verdict, targets }) => {
            const range = targets.length < this.runtime.targets.length &&
                h("small", rangeOf(targets));
            const shown = chip(verdict, this.runtime.evidence, verdict, range);
            Object.assign(shown.dataset, { verdict, targets });
            return shown;
        });
        fill(cell, h("div.chips", chips));
    }
}

export class VerdictTable {
    /** `runtimes` is what `poolfix targets` lists. */
    constructor(runtimes) {
        this.rows = runtimes.map((runtime) => new Row(runtime));
        for (const [evidence, meaning] of Object.entries(EVIDENCE)) {
            const rows = this.rows.filter((row) => row.runtime.evidence === evidence);
            const heading = h(
                "th",
                { colSpan: 3, scope: "rowgroup" },
                evidence,
                h("span", meaning),
            );
            byId("verdicts").append(
                h("tbody", h("tr.group", heading), rows.map((row) => row.element)),
            );
        }
    }

    get isDefault() {
        return this.rows.every(({ box, release, runtime }) =>
            box.checked === runtime.default && (!box.checked || release.selectedIndex === 0)
        );
    }

    /** The ticked targets, as --target spells them. Only a release that is named is insisted on. */
    chosen(insists) {
        const names = this.rows.filter((row) => row.box.checked).map(({ release, runtime }) => {
            const oldest = firstVersion(runtime.targets[0].id);
            const isPinned = insists && oldest && release.selectedIndex === 0;
            return isPinned ? `${runtime.name}@${oldest}+` : release.value;
        });
        return names.join(",");
    }

    clear() {
        for (const row of this.rows) fill(row.before, h("span.pending", "…"));
        this.showAfter([]);
    }

    showAfter(verdicts) {
        for (const row of this.rows) row.show(row.after, verdicts);
    }
}
