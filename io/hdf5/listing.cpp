// What `slabflow inspect` shows of an HDF5 file.
#include "core/base/error.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalog.hpp"
#include "io/hdf5/dataset.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/netcdf.hpp"

namespace slabflow::hdf5 {
namespace {

void add_note(Listing& listing, const std::string& note) { listing.note += (listing.note.empty() ? "" : "; ") + note; }

void describe_dataset(hid_t dataset, Listing& listing) {
  const std::string context = "cannot read " + listing.dataset;
  const Handle type(H5Dget_type(dataset), context);
  const Handle creation(H5Dget_create_plist(dataset), context);
  listing.shape = lengths_of(Handle(H5Dget_space(dataset), context));
  listing.type = array_type(type) ? name_of(*array_type(type)) : describe_type(type);
  listing.chunks = chunk_of(creation);
  listing.compression = Pipeline(creation).names;
  if (H5Pget_layout(creation) == H5D_VIRTUAL) add_note(listing, "virtual");
}

}  // namespace

std::vector<Listing> list(const Opening& opening) {
  const auto held = lock();
  const Handle file = open_file(opening.file);
  std::string chosen;
  try {
    chosen = choose_dataset(file, opening.file, "");
  } catch (const UserError&) {
    // The file's name alone stands for none of them.
  }

  std::vector<Listing> listings;
  const auto known_axes = std::make_shared<KnownAxes>();
  for (const Link& link : links_below(file)) {
    Listing listing{variable_path_of(link.path), {}, ""};
    try {
      const Handle object = open_object(file, opening.file, link.path);
      const bool is_dataset = H5Iget_type(object) == H5I_DATASET;
      if (link.path == "/slabflow/job") continue;
      if (is_dataset ? is_bookkeeping(object, link.path) : link.type == H5L_TYPE_HARD) continue;
      if (link.type != H5L_TYPE_HARD) add_note(listing, "leads to " + target_of(file, link.path));
      if (is_dataset) {
        describe_dataset(object, listing);
        Opening one = opening;
        one.dataset = link.path;
        one.known_axes = known_axes;
        const SourceInfo info = open(one)->info();
        listing.type = Listing::of(info).type;
        listing.shape = Listing::of(info).shape;
        listing.remarks = info.remarks;
        listing.annotation = info.annotation;
        if (info.packing.scale || info.packing.offset) add_note(listing, "packed");
        if (listing.dataset == chosen) add_note(listing, "the default");
      }
    } catch (const std::runtime_error& error) {
      const std::string message = error.what();
      const size_t name = message.find(':' + link.path);
      const size_t cause = name == std::string::npos ? 0 : message.find_first_not_of(": ", name + 1 + link.path.size());
      listing.problem = message.substr(std::min(cause, message.size()));
      if (listing.problem.starts_with("is ")) listing.problem.insert(0, "it ");
    }
    listings.push_back(std::move(listing));
  }
  return listings;
}

}  // namespace slabflow::hdf5
