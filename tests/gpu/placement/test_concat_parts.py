"""A GPU's convolutions write dense results, and keep the SiLU that the CPU's apply themselves."""

import graphs
from graphs import normal


def test_a_convolution_with_silu_into_a_concat(gpu):
    proto = graphs.parse(
        """(float[1,3,4,8] nhwc) => (y) {
            x = Transpose <perm=[0,3,1,2]> (nhwc)  p = Conv (x, point)  s = Sigmoid (p)  a = Mul (p, s)
            c = Concat <axis=1> (x, a)  q = MaxPool <kernel_shape=[2,2]> (c)
            y = Transpose <perm=[0,2,3,1]> (q) }""",
        point=normal(8, 8, 1, 1),
    )
    graphs.check(proto, {"nhwc": normal(1, 3, 4, 8)}, device=gpu)
