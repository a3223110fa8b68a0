#include "core/publish/stripes.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include <system_error>

#include "core/base/file.hpp"

namespace slabflow {
namespace {

// These repeat Lustre's interface, since its header and library are installed only on clusters that have it.
constexpr uint32_t lustre_magic = 0x0bd00bd0;
constexpr unsigned long set_stripe_request = _IOW('f', 154, long);

/// Lustre's lov_user_md_v1.
struct Layout {
  uint32_t magic = 0x0bd10bd0;
  uint32_t pattern = 1;  ///< RAID 0
  std::array<uint64_t, 2> object{};
  uint32_t stripe_bytes = 16 << 20;
  uint16_t stripes = 0;
  uint16_t first_disk = 0xffff;  ///< any
};

/// Gives a stripe for each GiB. An output that is a folder gets none, since Lustre spreads its many small files by
/// itself.
Index stripes_by_size(const OutputSpec& output) {
  constexpr Index most = 64;
  Index gibibytes = 0;
  for (const SavedArray& array : output.arrays)
    gibibytes += array.bound ? 0 : std::min(array.shape.product() * bytes_of(array.dtype) >> 30, most);
  return gibibytes < 2 || !output.folder_marks.empty() ? 0 : std::min(gibibytes, most);
}

}  // namespace

void set_stripes(const std::filesystem::path& folder, const OutputSpec& output) {
  const Layout layout{.stripes = static_cast<uint16_t>(output.stripes.value_or(stripes_by_size(output)))};
  struct statfs system {};
  if (layout.stripes == 0 || statfs(folder.c_str(), &system) != 0 ||
      static_cast<uint32_t>(system.f_type) != lustre_magic)
    return;
  if (ioctl(File(folder, O_RDONLY | O_DIRECTORY).descriptor(), set_stripe_request, &layout) != 0 && output.stripes) {
    fail("Lustre refuses {} stripes for {}: {}; 'stripes: 0' leaves them to the site", layout.stripes,
         output.path.string(), std::generic_category().message(errno));
  }
}

}  // namespace slabflow
