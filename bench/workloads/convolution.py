"""Convolutions, alone and in a network's training step."""

from typing import ClassVar

from bench.workload import Workload


def jax_convolve(jax, x, weight, bias):
    return jax.lax.conv(x, weight, (1, 1), "SAME") + bias[:, None, None]


class Convolution(Workload):
    name = "3x3 convolution + relu"
    goal = 1.3
    usual = (8, 64, 56, 56, 64)  # Images, channels, height, width and filters.
    shapes: ClassVar = {
        "tall": [(8, 64, 400, 8, 64), (8, 512, 7, 7, 512)],
        "flat": [(8, 64, 8, 400, 64), (8, 3, 224, 224, 64)],
        "small": [(1, 17, 57, 57, 17), (1, 256, 14, 14, 256), (1, 512, 7, 7, 512)],
    }

    def inputs(self):
        return [self.normal(*self.dimensions[:4])]

    def weights(self):
        channels, filters = self.dimensions[1], self.dimensions[4]
        return [
            self.normal(filters, channels, 3, 3, scale=(9 * channels) ** -0.5),
            self.normal(filters, scale=0.1),
        ]

    def frit(self, frit, x, weight, bias):
        return frit.nn.relu(frit.nn.conv2d(x, weight, bias, padding=1))

    def torch(self, torch, x, weight, bias):
        return torch.nn.functional.conv2d(x, weight, bias, padding=1).relu_()

    def jax(self, jax, x, weight, bias):
        return jax.nn.relu(jax_convolve(jax, x, weight, bias))

    def onnx(self, graph, x, weight, bias):
        return graph.Relu(graph.Conv(x, weight, bias, pads=[1, 1, 1, 1]))


def convnet_loss(nn, reshape, parameters, images, labels):
    x = images
    for layer in (parameters[0:2], parameters[2:4]):
        x = nn.max_pool2d(nn.relu(nn.conv2d(x, *layer, padding=1)), 2)
    return nn.cross_entropy(nn.linear(reshape(x, (x.shape[0], -1)), *parameters[4:]), labels)


class Convnet(Workload):
    name = "convnet, gradients"
    goal = 1.3
    peers = ("torch", "jax")
    usual = (64, 28, 28)  # Images, height and width.
    shapes: ClassVar = {
        "tall": [(16, 400, 8), (1024, 7, 7)],
        "flat": [(16, 8, 400), (1, 224, 224)],
        "small": [(1, 28, 28)],
    }

    def inputs(self):
        batch, height, width = self.dimensions[0], *(max(size, 4) for size in self.dimensions[1:])
        features = 64 * (height // 4) * (width // 4)
        parameters = []
        for shape, inputs in ((32, 1, 3, 3), 9), ((64, 32, 3, 3), 288), ((10, features), features):
            parameters += [self.normal(*shape, scale=inputs**-0.5), self.normal(shape[0], scale=0.1)]
        return [parameters, self.normal(batch, 1, height, width), self.random.integers(10, size=batch)]

    def frit(self, frit, parameters, images, labels):
        loss, gradients = frit.value_and_grad(
            lambda values: convnet_loss(frit.nn, frit.reshape, values, images, labels)
        )(parameters)
        return (loss, *gradients)

    def torch(self, torch, parameters, images, labels):
        with torch.enable_grad():
            values = [parameter.detach().requires_grad_() for parameter in parameters]
            loss = convnet_loss(torch.nn.functional, torch.reshape, values, images, labels)
            return (loss.detach(), *torch.autograd.grad(loss, values))

    def jax(self, jax, parameters, images, labels):
        def loss_of(values):
            x, window = images, (1, 1, 2, 2)
            for layer in (values[0:2], values[2:4]):
                x = jax.nn.relu(jax_convolve(jax, x, *layer))
                x = jax.lax.reduce_window(x, -float("inf"), jax.lax.max, window, window, "VALID")
            scores = jax.nn.log_softmax(x.reshape(len(x), -1) @ values[4].T + values[5])
            return -jax.numpy.take_along_axis(scores, labels[:, None], 1).mean()

        loss, gradients = jax.value_and_grad(loss_of)(parameters)
        return (loss, *gradients)


WORKLOADS: list[type[Workload]] = [Convolution, Convnet]
