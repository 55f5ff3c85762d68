import type { Pair } from '../ui/geometry';

/** Follows a pointer that is dragged over a stage: rightward and upward, as parts of the stage's width. */
export class Swipe {
  /** Undefined while nothing is pressed. */
  soFar?: Pair;

  constructor(stage: HTMLElement, onRelease: (whole: Pair) => void) {
    let start: PointerEvent;
    const since = ({ clientX, clientY }: PointerEvent): Pair => [
      (clientX - start.clientX) / stage.clientWidth,
      (start.clientY - clientY) / stage.clientWidth,
    ];
    stage.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      stage.setPointerCapture(event.pointerId);
      start = event;
      this.soFar = [0, 0];
    });
    stage.addEventListener('pointermove', (event) => (this.soFar &&= since(event)));
    stage.addEventListener('pointerup', (event) => this.soFar && onRelease(since(event)));
    stage.addEventListener('lostpointercapture', () => (this.soFar = undefined));
  }
}
