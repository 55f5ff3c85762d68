export default ({ files, entries, joined }) =>
  files(/^torch.*\.pt2?$/).map((zip) =>
    joined(Object.entries(entries(zip)).flatMap(([name, { data }]) => [name, data])),
  );
