// The first two bytes choose the operator; ones then give it every attribute and input.
export default () =>
  Array.from({ length: 8 * 20 }, (_, at) =>
    Buffer.concat([Buffer.from([at % 8, at >> 3]), Buffer.alloc(200, 1)]),
  );
