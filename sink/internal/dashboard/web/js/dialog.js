// A modal form. It stands outside what a refresh redraws.

import { h, render } from "./dom.js";
import { button } from "./parts.js";
import { capital, cause, sentence } from "./words.js";

/**
 * @param {string} label
 * @param {View} control
 */
export function field(label, control) {
  return h("label.field", {}, h("span", {}, capital(label)), control);
}

/**
 * The form stays open, with the reason, if submit fails.
 * @param {string} title
 * @param {string} help
 * @param {Child[]} fields
 * @param {string} verb
 * @param {(answer: (name: string) => string) => Promise<void>} submit
 */
export function ask(title, help, fields, verb, submit) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  let busy = false;

  /** @param {Event} event */
  async function send(event) {
    event.preventDefault();
    if (busy || !(event.target instanceof HTMLFormElement)) return;
    const answers = new FormData(event.target);
    busy = true;
    draw("");
    try {
      await submit((name) => String(answers.get(name) ?? "").trim());
      dialog.close();
    } catch (error) {
      busy = false;
      draw(sentence(cause(error)));
    }
  }

  /** @param {string} failure */
  function draw(failure) {
    render(dialog, [
      h("form", { submit: send },
        h("h2", {}, title),
        h("p.hint", {}, help),
        fields,
        failure && h("p.failure", { role: "alert" }, failure),
        h("div.actions", {}, button("Cancel", () => dialog.close()), h("button.button.primary", { "aria-disabled": busy && "true" }, verb)),
      ),
    ]);
  }

  dialog.ariaLabel = title;
  dialog.addEventListener("close", () => dialog.remove());
  draw("");
  dialog.showModal();
}
