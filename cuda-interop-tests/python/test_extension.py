"""Checks the extension against PyTorch's own arithmetic. The library lies beside this file, as in a bundle."""

import unittest
from pathlib import Path

import torch
from extension import Extension

EXTENSION = Extension(Path(__file__).resolve().with_name("libtorch_extension.so"))


def whole_numbers(*shape: int) -> torch.Tensor:
    """Random values small enough for every result to be exact."""
    return torch.randint(-1000, 1000, shape, device="cuda").float()


class ExtensionTest(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(1)

    def test_the_kernel_writes_a_tensor_in_place(self) -> None:
        for versioned in (True, False):
            x, whole = whole_numbers(300, 7), whole_numbers(302, 7)
            expected = whole.clone()
            expected[1:-1] += 3 * x
            EXTENSION.saxpy(3, x, whole[1:-1], versioned=versioned)
            self.assertTrue(torch.equal(whole, expected))
            self.assertEqual(EXTENSION.bytes_in_use(), 0)

    def test_the_kernel_keeps_its_place_on_a_side_stream_without_blocking(self) -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            x, y = whole_numbers(1000), whole_numbers(1000)
            expected = -(y + 5 * (2 * x))
            # The first launch of a kernel loads it, which can wait for the device.
            EXTENSION.saxpy(0, x.mul_(1), y)
            torch.cuda._sleep(2_000_000_000)
            EXTENSION.saxpy(5, x.mul_(2), y)
            self.assertFalse(torch.cuda.current_stream().query())
            self.assertTrue(torch.equal(-y, expected))

    def test_an_unfit_tensor_is_refused_and_released(self) -> None:
        before = torch.cuda.memory_allocated()
        y = whole_numbers(4, 4)
        cases = {"float64": y.double(), "contiguous": y.clone().T, "Move it to the GPU": y.cpu(), "shape": y[0].clone()}
        for text, x in cases.items():
            with self.assertRaisesRegex(ValueError, text):
                EXTENSION.saxpy(1, x, y)
        del cases, x, y
        self.assertEqual(torch.cuda.memory_allocated(), before)

    def test_pytorch_uses_and_then_frees_our_buffer(self) -> None:
        before = torch.cuda.memory_allocated()
        matrix = EXTENSION.full(200, 30, 1.5)
        self.assertEqual((EXTENSION.bytes_in_use(), torch.cuda.memory_allocated()), (200 * 30 * 4, before))
        self.assertTrue(torch.equal(matrix, torch.full((200, 30), 1.5, device="cuda")))
        del matrix
        self.assertEqual(EXTENSION.bytes_in_use(), 0)


if __name__ == "__main__":
    unittest.main(verbosity=2)
