// Two of Gymnasium's classic tasks, for many copies at once. `random` gives numbers in [0, 1).

/** Keep a pole upright on a cart by pushing left (0) or right (1). An episode lasts at most 500 steps. */
export class CartPoles {
  /** @param {number} count @param {() => number} random */
  constructor(count, random) {
    this.random = random;
    this.obs = Float32Array.from({ length: 4 * count }, () => this.noise());
    this.ages = new Int32Array(count);
  }

  noise() {
    return 0.1 * (this.random() - 0.5);
  }

  /**
   * Restarts each episode that ends, and gives its length in `lengths`.
   * @param {ArrayLike<number>} actions
   */
  step(actions) {
    const done = new Float32Array(actions.length);
    const lengths = [];
    for (let i = 0; i < actions.length; i++) {
      const [x, speed, angle, spin] = this.obs.subarray(4 * i, 4 * i + 4);
      const push = ((actions[i] ? 10 : -10) + 0.05 * spin ** 2 * Math.sin(angle)) / 1.1;
      const turn = (9.8 * Math.sin(angle) - Math.cos(angle) * push) / (2 / 3 - Math.cos(angle) ** 2 / 22);
      const slide = push - (turn * Math.cos(angle)) / 22;
      let next = [x + 0.02 * speed, speed + 0.02 * slide, angle + 0.02 * spin, spin + 0.02 * turn];
      if (++this.ages[i] === 500 || Math.abs(next[0]) > 2.4 || Math.abs(next[2]) > 0.2095) {
        lengths.push(this.ages[i]);
        [done[i], this.ages[i], next] = [1, 0, next.map(() => this.noise())];
      }
      this.obs.set(next, 4 * i);
    }
    return { done, lengths };
  }
}

/** Swing a pendulum up and hold it, with a torque in [-2, 2]. An episode lasts 200 steps. */
export class Pendulum {
  /** @param {() => number} random */
  constructor(random) {
    this.angle = Math.PI * (2 * random() - 1);
    this.spin = 2 * random() - 1;
  }

  get obs() {
    return [Math.cos(this.angle), Math.sin(this.angle), this.spin];
  }

  /**
   * Gives the reward, which is 0 at rest on top.
   * @param {number} torque
   */
  step(torque) {
    const tilt = Math.atan2(Math.sin(this.angle), Math.cos(this.angle));
    const cost = tilt ** 2 + 0.1 * this.spin ** 2 + 0.001 * torque ** 2;
    this.spin = Math.max(-8, Math.min(8, this.spin + 0.05 * (15 * Math.sin(this.angle) + 3 * torque)));
    this.angle += 0.05 * this.spin;
    return -cost;
  }
}
