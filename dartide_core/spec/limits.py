"""The bounds of a request, the same for HTTP, the command line and Python."""

MAX_SEED = 2**32 - 1  # torch's CPU generator ignores higher bits
MAX_COUNT = 10_000
MAX_GUIDANCE = 10.0
MAX_STEPS = 200
MAX_NAME_LENGTH = 100
MIN_HEIGHT, MAX_HEIGHT = 0.01, 100.0  # metres
MIN_TRIANGLES, MAX_TRIANGLES = 500, 1_000_000
MAX_LODS = 6
TEXTURE_SIZES = (64, 128, 256, 512, 1024, 2048, 4096)
MAX_ENLARGEMENT = 4  # of a coat, by Real-ESRGAN
MAX_POINTS_TEXTURE = 2048  # pixels across, for the points engine
MAX_BATCH = 100_000  # animals
MAX_REQUEST_FILE_BYTES = 32 * 2**20
MAX_UPLOAD_BYTES = 32 * 2**20  # of a picture, a mask or a mesh
MAX_PIXELS = 2**26
MAX_MESH_VALUES = 2**25  # numbers and texels to which an uploaded glTF file may unpack
MAX_INPUT_BYTES = 2**20  # of what a recipe names by its hash
