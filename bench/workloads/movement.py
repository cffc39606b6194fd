"""Operations that move or combine elements without much arithmetic, beside PyTorch."""

from bench.workload import Workload


class Movement(Workload):
    peers = ("torch",)
    usual: tuple[int, ...] = (4096, 1024)

    def inputs(self):
        return [self.normal(*self.dimensions)]


class Sort(Movement):
    name = "sort each row"
    usual: tuple[int, ...] = (256, 1024)

    def frit(self, frit, x):
        return frit.sort(x)

    def torch(self, torch, x):
        return torch.sort(x, stable=True).values


class SortVector(Sort):
    name = "sort one vector"
    usual = (1 << 19,)


class TopK(Movement):
    name = "top 10 of each row"
    usual = (64, 50000)

    def frit(self, frit, x):
        return frit.topk(x, 10).values

    def torch(self, torch, x):
        return torch.topk(x, 10).values


class Gather(Movement):
    name = "gather in each row"

    def inputs(self):
        (x,) = super().inputs()
        return [x, self.random.integers(x.shape[1], size=x.shape)]

    def frit(self, frit, x, indices):
        return frit.gather(x, indices, axis=1)

    def torch(self, torch, x, indices):
        return torch.gather(x, 1, indices)


class TakeRows(Movement):
    name = "gather rows"

    def inputs(self):
        (x,) = super().inputs()
        return [x, self.random.integers(len(x), size=len(x))]

    def frit(self, frit, x, indices):
        return frit.take(x, indices, axis=0)

    def torch(self, torch, x, indices):
        return torch.index_select(x, 0, indices)


class ScatterAdd(Gather):
    name = "scatter-add in each row"

    def frit(self, frit, x, indices):
        return frit.scatter_add(x, indices, x, axis=1)

    def torch(self, torch, x, indices):
        return torch.scatter_add(x, 1, indices, x)


class AddRows(TakeRows):
    name = "scatter-add rows"

    def frit(self, frit, x, indices):
        return frit.index_add(x, indices, x)

    def torch(self, torch, x, indices):
        return torch.index_add(x, 0, indices, x)


class Transpose(Movement):
    name = "transposing copy"

    def frit(self, frit, x):
        return frit.contiguous(x.T)

    def torch(self, torch, x):
        return x.T.contiguous()


def along_each_axis(title, frit_version, torch_version, shape=(4096, 1024)):
    """A workload for each axis of `shape`. The versions take the library, a tensor and the axis."""

    def along(axis):
        class AlongAxis(Movement):
            name = f"{title}, axis {axis}"
            usual = shape

            def frit(self, frit, x):
                return frit_version(frit, x, axis)

            def torch(self, torch, x):
                return torch_version(torch, x, axis)

        return AlongAxis

    return [along(axis) for axis in range(len(shape))]


def frit_calls(name):
    return lambda frit, x, axis: getattr(frit, name)(x, axis=axis)


def torch_calls(name):
    return lambda torch, x, axis: getattr(torch, name)(x, axis)


def concat(library, x, axis):
    return library.concat([x, x], axis=axis)


CUBE = (128, 128, 256)
WORKLOADS: list[type[Workload]] = [
    *(Sort, SortVector, TopK, Gather, TakeRows, ScatterAdd, AddRows, Transpose),
    *along_each_axis("cumulative sum", frit_calls("cumulative_sum"), torch_calls("cumsum")),
    *along_each_axis("concat", concat, concat, (2048, 1024)),
    *along_each_axis("sum", frit_calls("sum"), torch_calls("sum"), CUBE),
    *along_each_axis("max", frit_calls("max"), torch_calls("amax"), CUBE),
    *along_each_axis("argmax", frit_calls("argmax"), torch_calls("argmax")),
]
