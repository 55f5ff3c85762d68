import { ops, type Session } from 'reflexarc';

import { cartNetwork } from '../learning/mlp';
import { bars } from '../ui/bars';
import { chart, type Line } from '../ui/charts';
import { element, find, setText } from '../ui/dom';
import { download } from '../ui/downloads';
import { clamp } from '../ui/geometry';
import { Stage } from '../ui/stage';
import { onThemeChange } from '../ui/theme';
import { drawCart, drawTrack } from '../worlds/cart-drawing';

const MEMBERS = 8;
const DEGREE = Math.PI / 180;
const ANGLES = Array.from({ length: 101 }, (_, i) => i - 50);
const INPUTS = [
  { name: 'position', limit: 2, step: 0.05, start: 0, unit: ' m' },
  { name: 'speed', limit: 2, step: 0.05, start: 0, unit: ' m/s' },
  { name: 'angle', limit: 50, step: 1, start: 2, unit: '°' },
  { name: 'spin', limit: 2, step: 0.05, start: 0, unit: ' rad/s' },
];

/** A round number that no value exceeds in size. */
const roundLimit = (values: Float32Array) => 2 * Math.ceil(Math.max(1, ...values.map(Math.abs)) / 2);

async function loadEnsemble(session: Session) {
  const ensemble = cartNetwork(session, 'relu', 1).makeParallel(MEMBERS);
  const weights = await download('policies/cartpole-ensemble.safetensors');
  for (let i = 0; i < MEMBERS; i++) {
    await session.restore(ensemble.member(i), weights, { prefix: `${i}.`, defer: false });
  }

  const obs = session.placeholder({ shape: [null, 4] });
  const [pushes] = ensemble.forward(obs, []);
  const mean = ops.mean(pushes, 1, true);
  return session.makeCallable({
    inputs: obs,
    outputs: { pushes, mean, saliency: ops.gradients(ops.sum(mean), obs, { unconnected: 'zero' }) },
  });
}

function addSliders(host: HTMLElement, onInput: () => void): HTMLInputElement[] {
  return INPUTS.map(({ name, limit, step, start, unit }) => {
    const [min, max, value] = [-limit, limit, start].map(String);
    const slider = element('input', {
      type: 'range',
      name,
      min,
      max,
      step: String(step),
      value,
      ariaLabel: name,
    });
    const shown = element('output', { ariaLive: 'off' }, value + unit);
    slider.addEventListener('input', () => {
      shown.textContent = slider.value + unit;
      onInput();
    });
    host.append(element('div', {}, name, shown, slider));
    return slider;
  });
}

export async function startEnsemble(section: HTMLElement, session: Session): Promise<void> {
  const evaluate = await loadEnsemble(session);
  const sliders = addSliders(find(section, '.sliders'), update);
  const angleSlider = sliders[2];
  const pose = new Stage(find(section, '.pose'));
  const names = INPUTS.map(({ name }) => name);
  const drawSaliency = bars(find(section, '.saliency'), names, 0.5, (slope) => slope.toFixed(2));

  const edge: Line = { colour: 'third', opacity: 0 };
  const thin: Line = { colour: 'third', width: 1, opacity: 0.55 };
  let reach = 1;
  const plot = chart(find(section, '.band'), {
    range: () => [-reach, reach],
    band: true,
    xTick: (degrees) => `${degrees}°`,
    marker: () => angleSlider.valueAsNumber,
    lines: [
      ...[edge, edge, { ...thin, label: 'members' }],
      ...Array<Line>(MEMBERS - 1).fill(thin),
      { label: 'mean', colour: 'ink', width: 2.5 },
    ],
  });
  const chooseAngle = ({ offsetX }: MouseEvent) => {
    angleSlider.valueAsNumber = Math.round(plot.posToVal(offsetX, 'x'));
    angleSlider.dispatchEvent(new Event('input'));
  };
  plot.over.addEventListener('pointerup', chooseAngle);
  plot.over.addEventListener('pointermove', (event) => event.buttons === 1 && chooseAngle(event));

  function update(): void {
    const [position, speed, degrees, spin] = sliders.map((slider) => slider.valueAsNumber);
    const states = ANGLES.map((angle) => [position, speed, angle * DEGREE, spin]);
    const { pushes, mean, saliency } = evaluate(states);
    const byAngle = ANGLES.map((_, row) => pushes.data.subarray(row * MEMBERS, (row + 1) * MEMBERS));
    const [highest, lowest] = [Math.max, Math.min].map((extreme) => byAngle.map((row) => extreme(...row)));
    const members = Array.from({ length: MEMBERS }, (_, i) => byAngle.map((row) => row[i]));
    reach = roundLimit(pushes.data);
    plot.setData([ANGLES, highest, lowest, ...members, mean.data]);

    const row = ANGLES.indexOf(degrees);
    const slopes = saliency.data.subarray(4 * row, 4 * row + 4);
    // Of the whole curve, so that the scale holds still while the angle moves.
    const steepest = roundLimit(saliency.data);
    drawSaliency(slopes, 0.5 / steepest);
    setText(find(section, '.steepest'), `±${steepest}`);
    setText(find(section, '.reach'), `±${reach}`);
    setText(find(section, '.push'), mean.data[row].toFixed(2));
    setText(find(section, '.spread'), (highest[row] - lowest[row]).toFixed(2));
    pose.begin({ x: 0.7 * position, y: 0.45, width: 3.6, height: 1.95 });
    drawTrack(pose);
    drawCart(pose, Float32Array.from(states[row]), clamp(mean.data[row], 1));
  }
  onThemeChange(update);
  new ResizeObserver(update).observe(pose.canvas);
}
