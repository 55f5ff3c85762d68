// The transforms against their definition, summed in float64.
const { ops } = require('reflexarc');

const { expectError, seeded, useSession } = require('../core/support.js');

function definition(signal, bin) {
  let [real, imaginary] = [0, 0];
  signal.forEach((sample, at) => {
    const angle = (-2 * Math.PI * ((at * bin) % signal.length)) / signal.length;
    real += sample * Math.cos(angle);
    imaginary += sample * Math.sin(angle);
  });
  return [real, imaginary];
}

const LENGTHS = [
  ...Array.from({ length: 40 }, (_, i) => i + 1),
  74,
  128,
  400,
  509,
  512,
  961,
  1009,
  4096,
  10007,
];

describe.each([
  ['default', false],
  ['plain', true],
])('the %s build', (_, deterministic) => {
  const fixture = useSession({ deterministic });

  function transforms(length) {
    const x = fixture.session.placeholder({ shape: [null, length] });
    const spectrum = ops.rfft(x);
    return fixture.session.makeCallable({ inputs: x, outputs: [spectrum, ops.irfft(spectrum, length)] });
  }

  function noise(count) {
    const random = seeded(count);
    return Float32Array.from({ length: count }, () => random.real() - 0.5);
  }

  test('transforms of every kind of length, there and back', () => {
    const wrong = LENGTHS.filter((length) => {
      const signal = noise(length);
      const [spectrum, back] = transforms(length)(signal);
      const errors = Array.from(signal, (sample, at) => back.data[at] - sample);
      for (let bin = 0; bin <= length / 2; bin += Math.ceil(length / 64)) {
        const misses = definition(signal, bin).map((part, i) => spectrum.data[2 * bin + i] - part);
        errors.push(...misses.map((miss) => miss / Math.sqrt(length)));
      }
      return !errors.every((error) => Math.abs(error) < 2e-6);
    });
    expect(wrong).toEqual([]);
  });

  test.each([24, 37])('a row of %d has the same bits in every batch, even beside a NaN', (length) => {
    const f = transforms(length);
    const rows = noise(7 * length).fill(NaN, 2 * length, 2 * length + 1);
    const alone = [0, 1, 2, 3, 4, 5, 6].map((row) => f(rows.subarray(row * length, (row + 1) * length)));
    expect([...f(rows)[0].data]).toEqual(alone.flatMap(([spectrum]) => [...spectrum.data]));
  });
});

describe('short-time transforms', () => {
  const fixture = useSession();
  const window = Float32Array.from({ length: 400 }, (_, i) => Math.sin((Math.PI * i) / 400) ** 2);

  test('istft undoes stft, for signals of any length', () => {
    const x = fixture.session.placeholder({ shape: [null] });
    const options = { hopLength: 160, window: fixture.session.variable(window) };
    const f = fixture.session.makeCallable({
      inputs: x,
      outputs: ops.istft(ops.stft(x, 400, options), 400, options),
    });
    for (const length of [480, 1600]) {
      const signal = Float32Array.from({ length }, (_, i) => Math.sin(i * i));
      const { shape, data } = f(signal);
      expect(shape).toEqual([length]);
      expect(Math.max(...data.map((sample, i) => Math.abs(sample - signal[i])))).toBeLessThan(1e-5);
    }
  });

  test('bad arguments are named', () => {
    const of = (...shape) => fixture.session.placeholder({ shape });
    expectError('shape', () => ops.rfft(of(4), 0), /n must be positive/);
    expectError('limit', () => ops.rfft(of(4), 2 ** 23), /at most/);
    expectError('structure', () => ops.rfft(of(4), { norm: 'both' }), /norm/);
    expectError('shape', () => ops.rfft(of(0)), /0 points/);
    expectError('shape', () => ops.irfft(of(4, 3)), /imaginary/);
    expectError('structure', () => ops.stft(of(800)), /nFft/);
    expectError('shape', () => ops.stft(of(800), 256, { window }), /window/);
    expectError('shape', () => ops.stft(of(8), 16, { center: false }), /stft/);
    expectError('shape', () => ops.istft(of(8, 3, 2), 16), /\[9, frames, 2\]/);
  });
});
