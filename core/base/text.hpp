// Numbers and names as users type and read them.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/host_array.hpp"

namespace slabflow {

std::string_view trimmed(std::string_view text);

/// Every part, empty ones too.
std::vector<std::string> split(std::string_view text, char separator);

std::string lower_case(std::string_view text);
/// As much of a user's text as a message should show, with no control characters.
std::string excerpt(std::string_view text);
/// Lines with their cells in columns.
std::string table_of(const std::vector<std::vector<std::string>>& rows);

/// Letters, digits and `_`, not starting with a digit.
bool is_identifier(std::string_view text);

/// An int64 (a uint64 past its range) for digits alone, else a float64. `1_000` is a thousand, and `010` is ten.
std::optional<HostArray> parse_number(std::string_view text);

/// `256M`, `1.5G` or a plain count, in powers of 1024. Throws UserError.
Index parse_bytes(std::string_view text);

std::string describe_bytes(double bytes);
std::string describe_bytes(std::integral auto bytes) { return describe_bytes(static_cast<double>(bytes)); }

/// Throws UserError.
DType parse_dtype(std::string_view name);

/// `unknown <what> 'name'`, with the one of `valid` that it could be a slip for and, when they are few, all of them.
/// Where it can give neither, it ends with `where_listed`, or else with the first ones.
std::string unknown_name(std::string_view what, std::string_view name, const std::vector<std::string>& valid,
                         std::string_view where_listed = {});

/// Gives the word's position, or throws the message of unknown_name() as a UserError.
size_t position_among(const std::vector<std::string>& words, const std::string& word, const char* what);

/// `1 rank`, `2 ranks`.
std::string counted(Index count, std::string_view singular, std::string_view plural = {});

/// The value of an environment variable, unless it is unset or empty.
std::optional<std::string> environment(const std::string& name);

}  // namespace slabflow
