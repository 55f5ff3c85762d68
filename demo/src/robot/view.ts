import {
  type BufferGeometry,
  CanvasTexture,
  CapsuleGeometry,
  DirectionalLight,
  Fog,
  HemisphereLight,
  Mesh,
  MeshBasicMaterial,
  MeshStandardMaterial,
  PerspectiveCamera,
  PlaneGeometry,
  RepeatWrapping,
  Scene,
  ShadowMaterial,
  SphereGeometry,
  SRGBColorSpace,
  Vector3,
  WebGLRenderer,
} from 'three';
import { RoundedBoxGeometry } from 'three/addons/geometries/RoundedBoxGeometry.js';

import { type Pair, wrapAngle } from '../ui/geometry';
import { type Colour, colour, onThemeChange } from '../ui/theme';
import { ShoveArrow } from './arrow';
import type { Robot } from './robot';

/** By MuJoCo's number for a type of geom. Its sizes are halves, and its capsules lie along z. */
const SHAPES: Record<number, ((size: Float64Array) => BufferGeometry) | undefined> = {
  2: ([radius]) => new SphereGeometry(radius, 20, 12),
  3: ([radius, half]) => new CapsuleGeometry(radius, 2 * half, 5, 14).rotateX(Math.PI / 2),
  6: ([x, y, z]) => new RoundedBoxGeometry(2 * x, 2 * y, 2 * z, 3, 0.55 * Math.min(x, y, z)),
};
/** By the group of a geom, and last the arrow's. */
const COLOURS: Colour[] = ['warm', 'soft', 'cool', 'third'];
const FLOOR = { size: 24, tile: 0.5 };
/** How far round from straight behind the camera stays, so that all four legs show. */
const CAMERA = { angle: 0.65, distance: 1.7, height: 0.85 };

const opaque = (name: Colour) => colour(name).slice(0, 7);

function floorTexture(): CanvasTexture {
  const canvas = Object.assign(document.createElement('canvas'), { width: 128, height: 128 });
  const context = canvas.getContext('2d')!;
  context.fillStyle = colour('well');
  context.fillRect(0, 0, 128, 128);
  context.strokeStyle = colour('soft', 0.4);
  context.lineWidth = 2;
  context.strokeRect(0, 0, 128, 128);
  const texture = new CanvasTexture(canvas);
  texture.repeat.setScalar(FLOOR.size / FLOOR.tile);
  texture.wrapS = texture.wrapT = RepeatWrapping;
  texture.colorSpace = SRGBColorSpace;
  texture.anisotropy = 4;
  return texture;
}

/** Draws the robot's geoms on an endless floor, from a camera that follows it. z points up, as in MuJoCo. */
export class RobotView {
  private readonly renderer: WebGLRenderer;
  private readonly scene = new Scene();
  private readonly camera = new PerspectiveCamera(32, 1, 0.1, 20);
  private readonly sun = new DirectionalLight(0xffffff, 2);
  private readonly floor = new Mesh(new PlaneGeometry(FLOOR.size, FLOOR.size), new MeshBasicMaterial());
  private readonly shade = new Mesh(new PlaneGeometry(2, 2), new ShadowMaterial({ opacity: 0.22 }));
  private readonly materials = COLOURS.map(() => new MeshStandardMaterial({ roughness: 0.5 }));
  private readonly arrow = new ShoveArrow(this.materials[COLOURS.indexOf('third')]);
  private readonly parts = new Map<number, Mesh>();
  private readonly focus = new Vector3(0, 0, 0.2);
  private heading = 0;
  private isStale = true;

  constructor(
    canvas: HTMLCanvasElement,
    private readonly robot: Robot,
  ) {
    this.renderer = new WebGLRenderer({ canvas, antialias: true });
    this.renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
    this.renderer.shadowMap.enabled = this.sun.castShadow = this.shade.receiveShadow = true;
    Object.assign(this.sun.shadow.camera, { left: -0.7, right: 0.7, top: 0.7, bottom: -0.7, far: 6 });
    this.sun.target = this.shade;
    this.camera.up.set(0, 0, 1);
    const sky = new HemisphereLight(0xffffff, 0x556070, 1.7);
    sky.position.set(0, 0, 1);
    this.scene.add(sky, this.sun, this.floor, this.shade, this.arrow);
    this.addParts();
    this.paint();
    onThemeChange(() => this.paint());
    new ResizeObserver(() => this.resize(canvas)).observe(canvas);
  }

  private addParts(): void {
    const { model } = this.robot;
    for (let geom = 0; geom < model.ngeom; geom++) {
      const shape = SHAPES[model.geom_type[geom]]?.(model.geom_size.subarray(3 * geom));
      if (!shape) continue;
      const part = new Mesh(shape, this.materials[model.geom_group[geom]]);
      part.castShadow = true;
      part.matrixAutoUpdate = false;
      this.parts.set(geom, part);
      this.scene.add(part);
    }
  }

  private paint(): void {
    this.materials.forEach((material, group) => material.color.set(opaque(COLOURS[group])));
    this.floor.material.map?.dispose();
    this.floor.material.map = floorTexture();
    this.renderer.setClearColor(opaque('well'));
    this.scene.fog = new Fog(opaque('well'), 2.2, 6);
    this.isStale = true;
  }

  private resize({ clientWidth: width, clientHeight: height }: HTMLCanvasElement): void {
    this.renderer.setSize(width, height, false);
    this.camera.aspect = width / height;
    // On a narrow screen the whole robot must still fit, clear of the stick.
    this.camera.zoom = Math.min(1, 0.8 * this.camera.aspect);
    this.camera.updateProjectionMatrix();
    this.isStale = true;
  }

  /** The direction over the ground of a movement on the screen, rightward and upward. */
  toGround(right: number, up: number): Pair {
    const away = this.heading + CAMERA.angle;
    return [up * Math.cos(away) + right * Math.sin(away), up * Math.sin(away) - right * Math.cos(away)];
  }

  /** Moves the camera a step after the robot, and shows a shove: one that is being aimed, or the last as it fades. */
  follow(push: Pair): void {
    const { qpos } = this.robot.data;
    this.focus.lerp(new Vector3(qpos[0], qpos[1], 0.2), 0.12);
    this.heading += 0.02 * wrapAngle(this.robot.heading - this.heading);
    this.arrow.aim(qpos, push);
    this.isStale = true;
  }

  draw(): void {
    if (!this.isStale) return;
    this.isStale = false;
    const { geom_xpos: places, geom_xmat: turns, qpos } = this.robot.data;
    for (const [geom, part] of this.parts) {
      const [a, b, c, d, e, f, g, h, i] = turns.subarray(9 * geom);
      const [x, y, z] = places.subarray(3 * geom);
      part.matrix.set(a, b, c, x, d, e, f, y, g, h, i, z, 0, 0, 0, 1);
      part.matrixWorldNeedsUpdate = true;
    }
    const snap = (place: number) => FLOOR.tile * Math.round(place / FLOOR.tile);
    this.floor.position.set(snap(qpos[0]), snap(qpos[1]), 0);
    this.shade.position.set(qpos[0], qpos[1], 0.002);
    this.sun.position.set(qpos[0] - 0.5, qpos[1] - 1, 3);
    const [x, y] = this.toGround(0, -CAMERA.distance);
    this.camera.position.set(this.focus.x + x, this.focus.y + y, CAMERA.height);
    this.camera.lookAt(this.focus);
    this.renderer.render(this.scene, this.camera);
  }
}
