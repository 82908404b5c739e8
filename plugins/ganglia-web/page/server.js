const TIMEOUT_SECONDS = 60; // data.php may wait for gmetad's next reading of gmond
const BUSY = 429;

/** What one of the page's scripts answers. Whatever goes wrong is its `error`. */
export async function fetchJson(url) {
  try {
    const response = await fetch(url, {signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000)});
    return {...(await response.json()), isBusy: response.status === BUSY};
  } catch {
    return {error: 'The web server gave no usable answer; look at its error log'};
  }
}
