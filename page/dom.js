// Builds elements. A string is always put in as text, so no name from a model becomes markup.

export const byId = (id) => document.getElementById(id);

/** `spec` is a tag with classes, such as "span.chip.right". Children that are falsy are left out. */
export function h(spec, ...children) {
    const [tag, ...classes] = spec.split(".");
    const element = document.createElement(tag);
    element.classList.add(...classes);
    if (children[0]?.constructor === Object) Object.assign(element, children.shift());
    return fill(element, children);
}

export function fill(element, ...children) {
    element.replaceChildren(...children.flat(Infinity).filter(Boolean));
    return element;
}

/** The library's sentences put commands between backticks. */
export function prose(text) {
    return text.split(/`([^`]+)`/).map((part, i) => i % 2 ? h("code", part) : part);
}

/** One row of a description list, or nothing if there is no content. */
export function entry(term, content) {
    return content && [h("dt", term), h("dd", content)];
}

export function counted(count, noun) {
    return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function sizeText(bytes) {
    const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
    return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}

export function commandBox(line) {
    const code = h("code", line);
    const button = h("button", { type: "button", ariaLive: "polite" }, "Copy");
    button.onclick = async () => {
        try {
            await navigator.clipboard.writeText(line);
            button.textContent = "Copied";
        } catch {
            getSelection().selectAllChildren(code); // only a secure page has the clipboard
            button.textContent = "Selected";
        }
        setTimeout(() => button.textContent = "Copy", 2000);
    };
    return h("div.command", code, button);
}

// The colour and the sign of each word that the library has for a verdict or a status.
const TONES = {
    right: ["good", "✓"],
    fixed: ["good", "✓"],
    partly: ["mixed", "!"],
    fallback: ["slow", "↓"],
    fails: ["bad", "✕"],
    wrong: ["bad", "≠"],
    refused: ["bad", "✕"],
    assumed: ["vague", "~"],
};

export function toneOf(word) {
    const [tone, sign] = TONES[word] ?? ["vague", "?"];
    return { tone, sign };
}

/** `evidence` is "measured", "simulated" or "inferred". */
export function chip(word, evidence, ...label) {
    const { tone, sign } = toneOf(word);
    return h(`span.chip.${tone}.${evidence}`, h("b", { ariaHidden: "true" }, sign), ...label);
}

export const EVIDENCE = {
    measured: "known from runs of the runtime",
    simulated: "known from a simulator of the device",
    inferred: "known from source and documents",
};
