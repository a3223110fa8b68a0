#include "io/tiff/conventions.hpp"

#include <fmt/args.h>

#include <pugixml.hpp>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/tiff/series.hpp"

namespace slabflow::tif {
namespace {

void read_no_data(const Page& page, const Conventions& conventions) {
  constexpr const char* tag = "the tag 42113 (GDAL_NODATA)";
  if (trimmed(page.no_data).empty()) return;
  std::optional<HostArray> value = parse_stated_number(page.no_data);
  if (!value) return conventions.ignore(tag, fmt::format("'{}' is not a number", excerpt(page.no_data)));
  // Writers print the greatest float32 with six digits, which makes it another one.
  constexpr double greatest = std::numeric_limits<float>::max();
  if (conventions.info().dtype == SLABFLOW_FLOAT32 && std::abs(std::abs(value->get<double>()) / greatest - 1) < 1e-5)
    value = HostArray::scalar(std::copysign(greatest, value->get<double>()));
  if (!is_nan(value->get<double>()) &&
      conventions.asks_for(fmt::format("{}, which marks {} as missing,", tag, value->text())))
    conventions.packing().missing.push_back(*value);
}

void read_gdal_scaling(const Page& page, const Conventions& conventions) {
  constexpr const char* convention = "the scale and offset of the tag 42112 (GDAL_METADATA)";
  pugi::xml_document metadata;
  if (page.gdal_metadata.empty() || !metadata.load_string(page.gdal_metadata.c_str())) return;
  std::vector<std::array<double, 2>> by_sample(page.form.samples, {1, 0});
  for (const pugi::xml_node item : metadata.child("GDALMetadata").children("Item")) {
    const std::string_view role = item.attribute("role").value();
    const size_t sample = item.attribute("sample").as_uint();
    if (sample < by_sample.size() && (role == "scale" || role == "offset"))
      by_sample[sample].at(role == "scale" ? 0 : 1) = item.text().as_double();
  }
  if (std::set(by_sample.begin(), by_sample.end()).size() > 1)
    return conventions.cannot_apply(convention, "they differ between the bands");
  const auto [scale, offset] = by_sample.at(0);
  if ((scale != 1 || offset != 0) && conventions.asks_for(convention))
    conventions.calibrate(fmt::format("x * {} + {}", scale, offset));
}

void read_imagej_calibration(const Page& page, const Conventions& conventions) {
  constexpr const char* convention = "ImageJ's calibration of the values";
  // By ImageJ's number for each, with its coefficients c0, c1 and so on in braces.
  constexpr std::array functions{"{0} + {1} * x",
                                 "{0} + x * ({1} + x * {2})",
                                 "{0} + x * ({1} + x * ({2} + x * {3}))",
                                 "{0} + x * ({1} + x * ({2} + x * ({3} + x * {4})))",
                                 "{0} * exp({1} * x)",
                                 "{0} * x ** {1}",
                                 "{0} * log({1} * x)",
                                 "{3} + ({0} - {3}) / (1 + (x / {2}) ** {1})"};
  constexpr int no_function = 20;
  std::map<std::string, std::string> fields = imagej_fields(page.description);
  const std::optional<HostArray> function = parse_number(fields["cf"]);
  if (!function || function->get<int>() == no_function) return;
  if (function->get<int>() < 0 || function->get<size_t>() >= functions.size())
    return conventions.cannot_apply(convention,
                                    fmt::format("slabflow does not know its function number {}", function->text()));
  fmt::dynamic_format_arg_store<fmt::format_context> coefficients;
  for (int i = 0; const std::optional<HostArray> number = parse_stated_number(fields[fmt::format("c{}", i)]); ++i)
    coefficients.push_back(fmt::format("({})", number->get<double>()));
  try {
    const std::string formula = fmt::vformat(functions.at(function->get<size_t>()), coefficients);
    if (formula != "(0) + (1) * x" && conventions.asks_for(convention)) conventions.calibrate(formula);
  } catch (const fmt::format_error&) {
    conventions.ignore(convention, "one of its coefficients is missing");
  }
}

}  // namespace

void read_conventions(const Page& page, const Conventions& conventions) {
  read_no_data(page, conventions);
  read_gdal_scaling(page, conventions);
  read_imagej_calibration(page, conventions);
}

}  // namespace slabflow::tif
