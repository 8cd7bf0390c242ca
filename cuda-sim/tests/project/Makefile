# An ordinary build, which knows nothing of the simulator.
NVCC ?= nvcc
NVCCFLAGS = -O2 -arch=sm_80 -Xcompiler -Wall -MMD

squares: main.o squares.o term.o
	$(NVCC) $(NVCCFLAGS) $^ -o $@

%.o: %.cu
	$(NVCC) $(NVCCFLAGS) -dc $< -o $@

%.o: %.cpp
	$(NVCC) $(NVCCFLAGS) -c $<
