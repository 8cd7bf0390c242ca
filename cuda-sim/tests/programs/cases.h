// Runs each case of a program in a process of its own, so that one compilation serves many runs.
#pragma once

#include <map>
#include <string>

#include "../conformance/check.h"

using Case = void (*)(bool bug);
static std::map<std::string, Case> cases;

#define CASE(name) \
    static void case_##name(bool bug); \
    static const bool has_##name = cases.emplace(#name, case_##name).second; \
    static void case_##name([[maybe_unused]] bool bug)

// Each argument is `CASE[!] [VARIABLE=VALUE]...`, where `!` asks for the bug. Each run's output ends with its status.
int main(int count, char** arguments) {
    dup2(2, 1);
    for (int n = 1; n < count; ++n) {
        int status;
        if (fork() == 0) {
            std::string name = strtok(arguments[n], " ");
            while (char* variable = strtok(nullptr, " ")) putenv(variable);
            const bool bug = name.back() == '!';
            cases.at(name.substr(0, name.size() - bug))(bug);
            exit(host_failures != 0);
        }
        wait(&status);
        fprintf(stderr, "<exit %d>\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
    }
}
