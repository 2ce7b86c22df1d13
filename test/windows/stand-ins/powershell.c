// wine has no PowerShell. This answers iab's query for the list of processes, in the form that the query asks for.
#include <windows.h>
#include <stdio.h>
#include <tlhelp32.h>

int wmain(int argc, wchar_t **argv) {
  if (!wcsstr(argv[argc - 1], L"ParentProcessId")) return 1;
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
  PROCESSENTRY32W entry = { .dwSize = sizeof entry };
  for (BOOL more = Process32FirstW(snapshot, &entry); more; more = Process32NextW(snapshot, &entry)) {
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, entry.th32ProcessID);
    FILETIME started, other;
    if (!process || !GetProcessTimes(process, &started, &other, &other, &other)) continue;
    unsigned long long time = (unsigned long long) started.dwHighDateTime << 32 | started.dwLowDateTime;
    printf("%lu %lu %llu\n", entry.th32ProcessID, entry.th32ParentProcessID, time);
  }
  return 0;
}
