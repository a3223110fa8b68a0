#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/read/chunked_source.hpp"
#include "io/read/mosaic.hpp"
#include "io/read/plain_source.hpp"
#include "io/tiff/conventions.hpp"
#include "io/tiff/series.hpp"
#include "io/tiff/tiff.hpp"

namespace slabflow::tif {
namespace {

/// Strips and tiles are often tiny, so a chunk has as many of them as make about this.
constexpr Index least_chunk_bytes = 256 << 10;

/// The plane, row, column and sample of a page, and the axis of the series that each is.
struct PageAxes {
  PageAxes(const Series& series, const PageForm& form)
      : shape{form.planar ? form.samples : 1, form.height, form.width, form.planar ? 1 : form.samples},
        own(Mosaic::long_axes(shape)) {
    std::ranges::copy_if(Mosaic::long_axes(series.shape), std::back_inserter(in_series),
                         [&](int axis) { return axis >= series.page_axis; });
  }

  Coords shape;
  std::vector<int> own;  ///< those that are longer than 1
  std::vector<int> in_series;
};

class EncodedPages : public ChunkedSource {
 public:
  EncodedPages(const Opening& opening, const SourceInfo& info, const Series& series, std::vector<Page> pages)
      : ChunkedSource(opening, with_chunks(info, PageAxes(series, pages[0].form), pages[0])),
        axes_(series, pages[0].form),
        page_strides_(dense_strides(Coords(std::span(series.shape.begin(), series.page_axis)))),
        pages_(std::move(pages)) {}

 private:
  static SourceInfo with_chunks(SourceInfo info, const PageAxes& axes, const Page& page) {
    const Coords segment{1, page.segment_height, page.segment_width, axes.shape[3]};
    if (!is_addressable(segment)) refuse({}, "its tiles are damaged");
    const Coords cell = contiguous_cell(axes.shape, segment, least_chunk_bytes / bytes_of(info.dtype));
    info.chunk = Coords::filled(info.shape.size(), 1);
    for (size_t i = 0; i < axes.own.size(); ++i)
      info.chunk[axes.in_series[i]] = std::min(cell[axes.own[i]], axes.shape[axes.own[i]]);
    info.decoder_bytes = 2 * segment.product() * bytes_of(info.dtype);
    return info;
  }

  void decode(const View& to, DecodeBuffers& buffers) const override {
    Index number = 0;
    for (int axis = 0; axis < page_strides_.size(); ++axis) number += to.box.lo[axis] * page_strides_[axis];
    View in_page{to.data, to.dtype, Box::whole({1, 1, 1, 1}), {0, 0, 0, 0}};
    for (size_t i = 0; i < axes_.own.size(); ++i) {
      const int axis = axes_.in_series[i];
      in_page.box = in_page.box.with_range(axes_.own[i], to.box.lo[axis], to.box.hi[axis]);
      in_page.strides[axes_.own[i]] = to.strides[axis];
    }
    TiffFile file = borrow(pages_[number]);
    file.read(pages_[number], in_page, buffers);
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(file));
  }

  /// One that is at this page already, if there is one.
  TiffFile borrow(const Page& page) const {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return TiffFile(info().files[0]);
    }
    const auto best = std::ranges::find(idle_.begin(), std::prev(idle_.end()), page.directory, &TiffFile::directory);
    TiffFile file = std::move(*best);
    idle_.erase(best);
    return file;
  }

  PageAxes axes_;
  Coords page_strides_;
  std::vector<Page> pages_;
  mutable std::mutex mutex_;
  mutable std::list<TiffFile> idle_;
};

class Contents {
 public:
  explicit Contents(const Opening& opening) : opening_(opening) {
    TiffFile file(opening.file);
    pages_ = file.read_pages();
    swapped_ = file.is_swapped();
    series_ = opening.dataset == "pages" ? plain_series(pages_) : find_series(pages_, opening.file);
  }

  const std::vector<Series>& series() const { return series_; }
  const Page& first_page(const Series& series) const { return pages_[series.pages.at(0)]; }

  Series chosen() const {
    const std::string& wanted = opening_.dataset;
    if (const std::optional<Series> stack = appended_series(series_, pages_); stack && wanted.empty()) return *stack;
    for (size_t i = 0; i < series_.size(); ++i) {
      if (wanted == std::to_string(i) || (series_.size() == 1 && (wanted.empty() || wanted == "pages")))
        return series_[i];
    }
    refuse({}, "it holds {} ({}{}); name one, as in {}:0{}",
           counted(std::ssize(series_), "image series", "image series"), describe(series_[0].shape),
           series_.size() > 1 ? ", " + describe(series_[1].shape) + (series_.size() > 2 ? ", ..." : "") : "",
           opening_.file, way_by_pages());
  }

  std::shared_ptr<Source> open(const Series& series) const {
    if (!series.problem.empty()) refuse({}, "{}{}", series.problem, way_by_pages());
    std::vector<Page> pages;
    for (const size_t number : series.pages) {
      pages.push_back(pages_[number]);
      pages.back().description.clear();
      pages.back().gdal_metadata.clear();
      if (!pages.back().problem.empty()) refuse({}, "{}", pages.back().problem);
      if (pages.back().form != pages[0].form)
        refuse({}, "its page {} differs in shape or type from those before", number);
    }
    StoredType type = pages[0].form.type();
    SourceInfo info;
    info.dtype = type.dtype;
    info.stored_as_half = type.half;
    info.shape = series.shape;
    info.annotation.axes = series.axes;
    info.dataset = opening_.dataset;
    info.files = {opening_.file};
    info.differs_from_0_1_0 =
        std::ranges::any_of(pages, [](const Page& page) { return page.is_sparse || page.predictor > 1; });
    read_conventions(first_page(series), Conventions(opening_.decoding, opening_.file, info));
    if (!std::ranges::all_of(pages, [](const Page& page) { return page.plain_at.has_value(); }))
      return std::make_shared<EncodedPages>(opening_, info, series, std::move(pages));

    type.swapped = swapped_;
    std::vector<Index> offsets;
    for (const Page& page : pages) offsets.push_back(*page.plain_at);
    const int page_axes = pages.size() == 1 ? 0 : series.page_axis;
    return std::make_shared<PlainSource>(info, opening_.file, type, std::move(offsets), page_axes);
  }

 private:
  std::string way_by_pages() const {
    if (opening_.dataset == "pages" || plain_series(pages_).size() > 1) return "";
    return fmt::format("; to read the pages that it has as one stack, write {}:pages", opening_.file);
  }

  const Opening& opening_;
  std::vector<Page> pages_;
  bool swapped_ = false;
  std::vector<Series> series_;
};

}  // namespace

std::shared_ptr<Source> open(const Opening& opening) {
  const Contents contents(opening);
  return at_location({opening.file}, [&] { return contents.open(contents.chosen()); });
}

std::vector<Listing> list(const Opening& opening) {
  const Contents contents(opening);
  std::vector<Listing> listings;
  for (const Series& series : contents.series()) {
    Listing listing{"", {series.shape.begin(), series.shape.end()}, ""};
    try {
      listing = Listing::of(contents.open(series)->info());
      const Page& page = contents.first_page(series);
      if (!page.plain_at) listing.chunks = {page.segment_height, page.segment_width};
      listing.compression = page.compression;
    } catch (const UserError& error) {
      listing.problem = error.what();
    }
    listing.dataset = contents.series().size() > 1 ? std::to_string(listings.size()) : "";
    listing.note = series.note;
    listings.push_back(std::move(listing));
  }
  return listings;
}

}  // namespace slabflow::tif
