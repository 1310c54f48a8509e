// The browser's storage, which may be switched off or full. An `area` is "localStorage" or "sessionStorage".

const keyOf = (name) => `pppl ${name} ${location.pathname}`;

export function stored(area, name) {
  try {
    return JSON.parse(window[area].getItem(keyOf(name)));
  } catch {
    return null;
  }
}

// Returns whether it was stored.
export function store(area, name, value) {
  try {
    window[area].setItem(keyOf(name), JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function onStoredByAnotherTab(name, handle) {
  window.addEventListener("storage", ({ key }) => key === keyOf(name) && handle());
}
