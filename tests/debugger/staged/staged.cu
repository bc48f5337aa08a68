// nvcc -G -ptx staged.cu, with the path in `.file` made relative.
__global__ void staged() {
    __shared__ float tile[2][2];
    __shared__ short counts[2];
    tile[1][0] = 1.5f;
    counts[1] = -3;
}
