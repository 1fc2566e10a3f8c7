// This device's clipboard. Browsers offer `navigator.clipboard` on https and localhost only.

/** Whether the text got there. */
export async function writeLocal(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // The old command works on any origin, for a few seconds after a click or a key.
    let written = false;
    const fill = (event: ClipboardEvent) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
      written = true;
    };
    document.addEventListener("copy", fill);
    const ran = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return ran && written;
  }
}

/** Nothing, where the browser or the person does not allow it. */
export async function readLocal(): Promise<string | undefined> {
  try {
    return await navigator.clipboard.readText();
  } catch {
    return undefined;
  }
}
