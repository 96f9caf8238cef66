// Numbers for people to read.

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;

/** No model is certain, so a probability never shows as 0% or 100%. */
export const chance = (share) => (share >= 0.995 ? ">99%" : share < 0.005 ? "<1%" : percent(share));
