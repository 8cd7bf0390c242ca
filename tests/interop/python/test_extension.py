"""Checks the extension against PyTorch's own arithmetic. The library lies beside this file, as in a bundle."""

import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable
from unittest import mock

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

    def test_a_tensor_that_pytorch_refuses_is_freed(self) -> None:
        with mock.patch.object(torch, "from_dlpack", side_effect=BufferError), self.assertRaises(BufferError):
            EXTENSION.full(200, 30, 1.5)
        self.assertEqual(EXTENSION.bytes_in_use(), 0)

    def test_tensors_are_released_if_the_device_is_wrong(self) -> None:
        before = torch.cuda.memory_allocated()
        with mock.patch("extension._current", return_value=(999, 0)), self.assertRaisesRegex(ValueError, "device 999"):
            EXTENSION.saxpy(1, whole_numbers(4), whole_numbers(4))
        self.assertEqual(torch.cuda.memory_allocated(), before)

    def during_a_capture(self, work: Callable[[], object]) -> None:
        """Runs `work` on another thread and then on this one, inside `torch.cuda.graph`, whose graph must be right."""
        x, graph = whole_numbers(1000), torch.cuda.CUDAGraph()
        with ThreadPoolExecutor(1) as other, torch.cuda.graph(graph):
            y = x * 2
            other.submit(work).result()
            work()
            y += 1
        x.copy_(whole_numbers(1000))
        graph.replay()
        self.assertTrue(torch.equal(y, x * 2 + 1))

    def test_the_library_works_during_a_capture(self) -> None:
        self.during_a_capture(EXTENSION.exercise)

    def test_our_buffer_is_freed_during_a_capture_and_only_after_its_uses(self) -> None:
        matrices, sums = [EXTENSION.full(200, 30, 1.5) for _ in range(2)], torch.zeros(2, device="cuda")
        side, ended = torch.cuda.Stream(), []
        sums.copy_(torch.stack([matrix.sum() for matrix in matrices])).zero_()
        torch.cuda.synchronize()

        def use_and_drop() -> None:
            # The side stream is not being captured, and these calls allocate nothing.
            with torch.cuda.stream(side):
                matrix = matrices.pop()
                torch.cuda._sleep(200_000_000)
                sums[len(matrices)].copy_(matrix[-1, -1])
                del matrix
            ended.append(EXTENSION.bytes_in_use())
            # This reuses the freed memory.
            EXTENSION.exercise()

        self.during_a_capture(use_and_drop)
        self.assertEqual((ended, sums.tolist()), ([200 * 30 * 4, 0], [1.5, 1.5]))


if __name__ == "__main__":
    unittest.main(verbosity=2)
