export interface Point {
  x: number;
  y: number;
}

export type Pair = [number, number];

export const distance = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y);

export const wrapAngle = (angle: number): number => Math.atan2(Math.sin(angle), Math.cos(angle));

export const clamp = (value: number, limit: number): number => Math.max(-limit, Math.min(limit, value));
