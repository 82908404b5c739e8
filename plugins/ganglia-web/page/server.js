const TIMEOUT_SECONDS = 30;

/** What one of the page's scripts answers. Whatever goes wrong is its `error`. */
export async function fetchJson(url) {
  try {
    return await (await fetch(url, {signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000)})).json();
  } catch {
    return {error: 'The web server gave no usable answer; look at its error log'};
  }
}
