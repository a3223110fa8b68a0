#include "io/read/frames.hpp"

#include "core/base/error.hpp"
#include "core/base/patterns.hpp"
#include "io/read/mosaic.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow {
namespace {

std::shared_ptr<Mosaic> stack_like(const SourceInfo& first, Index count, const Opening& pattern) {
  std::vector<Index> lengths{count};
  lengths.insert(lengths.end(), first.shape.begin(), first.shape.end());
  SourceInfo info = first;
  info.shape = at_location({pattern.file}, [&] { return checked_shape(lengths); });
  info.files.clear();
  info.chunk_bytes = 0;
  return std::make_shared<Mosaic>(std::move(info), pattern.cache);
}

}  // namespace

std::shared_ptr<Source> open_frames(const Opening& pattern, OpenFile open_file) {
  const std::vector<std::string> files = files_matching(pattern.file);
  SourceInfo first;
  std::shared_ptr<Mosaic> stack;
  for (Index i = 0; i < std::ssize(files); ++i) {
    Opening opening = pattern;
    opening.file = files[i];
    const std::shared_ptr<Source> frame = open_file(opening);
    const SourceInfo& own = frame->info();
    if (i == 0) stack = stack_like(first = own, std::ssize(files), pattern);
    if (own.shape != first.shape || own.dtype != first.dtype) {
      refuse({}, "the files of a stack must be alike, but {} is {} {} and {} is {} {}", files[0], describe(first.shape),
             name_of(first.dtype), files[i], describe(own.shape), name_of(own.dtype));
    }
    if (pattern.decodes && own.packing != first.packing) {
      refuse({}, "{} and {} are packed with different scales, offsets or fill values; give each an input of its own",
             files[0], files[i]);
    }
    stack->add({Box::whole(stack->info().shape).with_range(0, i, i + 1), Box::whole(own.shape),
                [opening, open_file] { return open_file(opening); }},
               *frame);
  }
  return stack;
}

}  // namespace slabflow
