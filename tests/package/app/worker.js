import { run } from './unbundled.js';

onmessage = ({ data }) => run(data).then(postMessage, (error) => postMessage(String(error)));
