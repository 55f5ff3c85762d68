import { distance, type Point } from './geometry';

/** The part of the world to show. All of it fits, centred; y points up. */
export interface View extends Point {
  width: number;
  height: number;
}

/** A canvas that is drawn on, and pointed at, in the units of a world. */
export class Stage {
  readonly context: CanvasRenderingContext2D;
  /** Where the pointer is while it is pressed. */
  held?: Point;
  /** Where it was when it was pressed. */
  grabbed?: Point;
  width = 0;
  height = 0;
  private scale = 1;
  private view: View = { x: 0, y: 0, width: 1, height: 1 };

  constructor(readonly canvas: HTMLCanvasElement) {
    this.context = canvas.getContext('2d')!;
    const measure = () => ([this.width, this.height] = [canvas.clientWidth, canvas.clientHeight]);
    measure();
    new ResizeObserver(measure).observe(canvas);
    canvas.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.held = this.grabbed = this.pointOf(event);
    });
    canvas.addEventListener('pointermove', (event) => (this.held &&= this.pointOf(event)));
    canvas.addEventListener('lostpointercapture', () => (this.held = this.grabbed = undefined));
  }

  /** A finger that comes down where `isHandle` says drags in any direction. Elsewhere it may scroll the page. */
  holdTouches(isHandle: (point: Point) => boolean): void {
    const hold = (event: TouchEvent) => {
      if (event.cancelable && this.grabbed && isHandle(this.grabbed)) event.preventDefault();
    };
    this.canvas.addEventListener('touchstart', hold, { passive: false });
  }

  pointOf({ offsetX, offsetY }: PointerEvent): Point {
    return {
      x: this.view.x + (offsetX - this.width / 2) / this.scale,
      y: this.view.y - (offsetY - this.height / 2) / this.scale,
    };
  }

  /** Clears the canvas for a new frame. */
  begin(view: View): void {
    const { canvas, context } = this;
    const density = Math.min(devicePixelRatio, 2);
    const [width, height] = [Math.round(this.width * density), Math.round(this.height * density)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.view = view;
    this.scale = Math.min(this.width / view.width, this.height / view.height);
    const scale = this.scale * density;
    context.resetTransform();
    context.clearRect(0, 0, width, height);
    context.setTransform(scale, 0, 0, -scale, width / 2 - view.x * scale, height / 2 + view.y * scale);
    context.lineCap = context.lineJoin = 'round';
  }

  stroke(colour: string, width: number, trace: (context: CanvasRenderingContext2D) => void): void {
    const { context } = this;
    context.beginPath();
    trace(context);
    context.strokeStyle = colour;
    context.lineWidth = width;
    context.stroke();
  }

  line(colour: string, width: number, ...points: Point[]): void {
    this.stroke(colour, width, (context) => points.forEach(({ x, y }) => context.lineTo(x, y)));
  }

  disc(colour: string, { x, y }: Point, radius: number): void {
    const { context } = this;
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fillStyle = colour;
    context.fill();
  }

  arrow(colour: string, from: Point, to: Point): void {
    const length = distance(from, to);
    if (length < 0.04) return;
    const size = Math.min(0.07, length / 2) / length;
    const [x, y] = [(to.x - from.x) * size, (to.y - from.y) * size];
    this.line(colour, 0.035, from, to);
    this.line(colour, 0.035, { x: to.x - x - y, y: to.y - y + x }, to, { x: to.x - x + y, y: to.y - y - x });
  }
}
