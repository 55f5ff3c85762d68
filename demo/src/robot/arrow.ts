import { ConeGeometry, CylinderGeometry, Group, type Material, Mesh } from 'three';

import type { Pair } from '../ui/geometry';

const HEAD = 0.09;
/** From the torso's centre to the arrow's point. */
const GAP = 0.24;

/** An arrow that points at the torso along a shove, and is longer for a harder one. */
export class ShoveArrow extends Group {
  private readonly shaft: Mesh;

  constructor(material: Material) {
    super();
    const head = new ConeGeometry(0.04, HEAD, 20).translate(0, -GAP - HEAD / 2, 0);
    this.shaft = new Mesh(new CylinderGeometry(0.014, 0.014, 1, 12).translate(0, -0.5, 0), material);
    this.shaft.position.y = -GAP - HEAD;
    this.add(new Mesh(head, material), this.shaft);
  }

  /** `push` is over the ground, in m/s. */
  aim([x, y, z]: Float64Array, push: Pair): void {
    const strength = Math.hypot(...push);
    this.visible = strength > 0.15;
    this.position.set(x, y, z);
    this.rotation.z = Math.atan2(-push[0], push[1]);
    this.shaft.scale.y = 0.03 + 0.12 * strength;
  }
}
