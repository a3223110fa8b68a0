/* For builds with sanitizers. MPI unloads its components before leaks are reported, and a leak of one that is gone has
   no name for a suppression to match. */
int dlclose(void* library) {
  (void)library;
  return 0;
}
