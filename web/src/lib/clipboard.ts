import { notify, notifyFailure } from "./notify";

export async function copy(text: string, what: string) {
  try {
    // Browsers keep the clipboard API from plain HTTP beyond loopback.
    if (window.isSecureContext) await navigator.clipboard.writeText(text);
    else copyByCommand(text);
    notify(`${what} copied`);
  } catch (error) {
    notifyFailure(`${what} was not copied`, error as Error);
  }
}

function copyByCommand(text: string) {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!copied) throw new Error("The browser refused.");
}
