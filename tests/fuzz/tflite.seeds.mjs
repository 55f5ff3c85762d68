export default ({ files }) => files(/\.tflite$/);
