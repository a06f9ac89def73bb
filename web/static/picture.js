// A frame in which a drawing can be fitted, zoomed and downloaded.

import { button, download, h } from "./dom.js";

const ZOOM = 1.4;
const LEAST_WIDTH = 100;

/** `picture` is the element that shows `svg`. The `more` controls follow the frame's own. */
export function framed(picture, svg, name, ...more) {
  const frame = h(".scroller.picture.fitted", { tabindex: 0 }, picture);
  const zoom = (factor) => () => {
    picture.style.width = `${Math.max(LEAST_WIDTH, picture.getBoundingClientRect().width * factor)}px`;
    frame.classList.remove("fitted");
  };
  const fit = () => {
    picture.style.width = "";
    frame.classList.add("fitted");
  };
  const save = () => download(`${name}.svg`, svg);
  return [
    h(
      ".actions",
      button("Fit", fit),
      button("Zoom in", zoom(ZOOM)),
      button("Zoom out", zoom(1 / ZOOM)),
      button("Download the drawing", save),
      more,
    ),
    frame,
  ];
}
