import { useState } from "preact/hooks";

/** A choice that this browser remembers. Where storage is blocked, it lasts as long as the page. */
export function usePreference<T extends string>(name: string, choices: readonly [T, ...T[]]): [T, (to: T) => void] {
  const key = `botscreen.v1.${name}`;
  const [value, setValue] = useState(() => {
    try {
      return choices.find((choice) => choice === localStorage.getItem(key)) ?? choices[0];
    } catch {
      return choices[0];
    }
  });
  const choose = (to: T) => {
    setValue(to);
    try {
      localStorage.setItem(key, to);
    } catch {
      // See above.
    }
  };
  return [value, choose];
}
