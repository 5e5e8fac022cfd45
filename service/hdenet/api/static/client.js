// Calling the service. The API key is asked for when needed, and kept for this tab only.

export const UNREACHABLE = "The service cannot be reached.";
export const $ = (id) => document.getElementById(id);
export const storedKey = () => sessionStorage.getItem("hdenet-key");

let asking = null;

export async function call(path, options = {}) {
  for (;;) {
    const key = storedKey();
    const headers = { ...options.headers, ...(key && { "X-API-Key": key }) };
    const response = await fetch(path, { ...options, headers });
    if (response.status !== 401) return response;
    await (asking ??= askForKey(Boolean(key)).finally(() => (asking = null)));
  }
}

// Text only ever enters the page through `append`, so no name or value can become markup.
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function askForKey(wasWrong) {
  const input = element("input", { id: "key", type: "password", required: true, pattern: "[ -~]+" });
  const reason = wasWrong ? "That key was refused." : "This service needs its API key.";
  const form = element(
    "form",
    { method: "dialog" },
    element("p", {}, reason),
    element("label", { htmlFor: "key" }, "API key"),
    input,
    element("button", {}, "Continue"),
  );
  const dialog = element("dialog", {}, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      sessionStorage.setItem("hdenet-key", input.validity.valid ? input.value : "");
      dialog.remove();
      resolve();
    };
  });
}
