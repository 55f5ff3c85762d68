"""Writes the networks of exports_torch.py in the formats of Keras and TensorFlow, for exports.mjs.

Usage: python exports_keras.py FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from keras import layers as L


def transformer(x: Any) -> Any:
    x = L.LayerNormalization()(x + L.MultiHeadAttention(4, 16)(x, x))
    return L.LayerNormalization()(x + L.Dense(64)(L.Dense(128, "relu")(x)))


def convolutional() -> keras.Sequential:
    first = [L.Conv2D(16, 3, padding="same"), L.BatchNormalization(), L.ReLU(), L.MaxPooling2D(2)]
    return keras.Sequential([*first, L.Conv2D(32, 3, activation="relu"), L.GlobalAveragePooling2D(), L.Dense(4)])


def policy() -> keras.Sequential:
    first = [L.Dense(512, "elu"), L.Dense(256), L.LayerNormalization(), L.Activation("silu")]
    return keras.Sequential([*first, L.Dense(12)])


NETWORKS = {
    "tiny": (keras.Sequential([L.Dense(64, "tanh"), L.Dense(2)]), (1, 4)),
    "policy": (policy(), (1, 48)),
    "cnn": (convolutional(), (1, 32, 32, 3)),
    "lstm": (keras.Sequential([L.LSTM(64, return_sequences=True), L.Dense(12)]), (1, 20, 47)),
    "gru": (keras.Sequential([L.Bidirectional(L.GRU(32, return_sequences=True)), L.Dense(12)]), (1, 20, 16)),
    "transformer": (transformer, (1, 16, 64)),
}

for name, (network, shape) in NETWORKS.items():
    folder = Path(sys.argv[1]) / name
    folder.mkdir(parents=True, exist_ok=True)
    x = keras.Input(batch_shape=shape)
    model = keras.Model(x, network(x))
    model.save(folder / "model.keras")
    saved = str(folder / "saved_model")
    model.export(saved, verbose=False, input_signature=[tf.TensorSpec(shape)])
    (folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model(saved).convert())
