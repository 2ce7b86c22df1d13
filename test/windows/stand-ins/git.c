// A Windows program cannot wait for a Linux one under wine. So this leaves its call in the folder that it is in,
// and prints what git-relay.ts answers there.
#include <windows.h>
#include <direct.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>

static const wchar_t *named(const wchar_t *ending) {
  static wchar_t path[MAX_PATH];
  static DWORD called;
  if (!called) called = GetTickCount();
  DWORD length = GetModuleFileNameW(NULL, path, MAX_PATH);
  swprintf(path + length, MAX_PATH - length, L"-%lu-%lu.%ls", GetCurrentProcessId(), called, ending);
  return path;
}

static void copy(FILE *from, FILE *to) {
  _setmode(_fileno(from), _O_BINARY);
  _setmode(_fileno(to), _O_BINARY);
  for (int byte; (byte = getc(from)) != EOF;) putc(byte, to);
  fclose(from);
  fclose(to);
}

static void put(const wchar_t *word, FILE *to) {
  fwrite(word, sizeof *word, wcslen(word) + 1, to);
}

int wmain(int argc, wchar_t **argv, wchar_t **env) {
  copy(stdin, _wfopen(named(L"in"), L"wb"));
  FILE *call = _wfopen(named(L"call"), L"wb");
  wchar_t count[16];
  put(_wgetcwd(NULL, 0), call);
  put(_itow(argc - 1, count, 10), call);
  while (*++argv) put(*argv, call);
  while (*env) put(*env++, call);
  fclose(call);
  fclose(_wfopen(named(L"asked"), L"wb"));
  while (_waccess(named(L"answered"), 0)) Sleep(5);
  copy(_wfopen(named(L"out"), L"rb"), stdout);
  copy(_wfopen(named(L"err"), L"rb"), stderr);
  return getc(_wfopen(named(L"code"), L"rb"));
}
