"""Exports the networks that come from Keras, as tf2onnx writes them."""

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers


def he(features):
    for width in (12, 24, 48, 96):
        features = layers.Conv2D(width, 5, strides=2, padding="same")(features)
        features = layers.BatchNormalization()(layers.ReLU()(features))
    return layers.Dense(360, "sigmoid")(layers.Flatten()(features))


def one_pair(features):
    image = layers.Conv2D(8, 3)(layers.Reshape((20, 31, 1))(features))
    image = layers.MaxPool2D()(layers.LeakyReLU(0.2)(image))
    branch = layers.SeparableConv2D(8, 3, padding="same", depth_multiplier=2)(image)
    image = layers.ReLU()(layers.BatchNormalization()(branch) + image)
    image = layers.AveragePooling2D(3, 2, padding="same")(image)
    return layers.Dense(7, "softmax")(layers.GlobalAveragePooling2D()(image))


def gru(features):
    return layers.Dense(3)(layers.GRU(4)(features))


rng = np.random.default_rng(0)
keras.utils.set_random_seed(0)
for build, shape in [(he, (40, 121, 6)), (one_pair, (20, 31)), (gru, (20, 31))]:
    features = keras.Input(shape)
    model = keras.Model(features, build(features))
    for weights in model.weights:
        if len(weights.shape) == 1:
            weights.assign(weights + rng.uniform(-0.3, 0.3, weights.shape))
    signature = [tf.TensorSpec((None, *shape), name="features")]
    path = f"keras-{build.__name__.replace('_', '-')}.onnx"
    tf2onnx.convert.from_function(tf.function(model), signature, output_path=path)
