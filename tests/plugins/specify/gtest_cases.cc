// Cases that end in every way. Each start of the program adds a line to the file $STARTS.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

static bool poisoned, first_half, second_half;

TEST(Plain, Passes) { printf("an unfinished line"); }
TEST(Plain, Fails) { EXPECT_EQ(1, 2) << "one is not two"; }
TEST(Plain, Skips) { GTEST_SKIP() << "no GPU"; }
TEST(Plain, SkipsAsInUcx) { puts("[     SKIP ] (no device)"); }
TEST(Plain, DISABLED_Off) { FAIL(); }
TEST(Plain, PrintsMarks) { puts("[ RUN      ] Other.Case\n[  FAILED  ] Other.Case (0 ms)"); }
TEST(Plain, PassesToo) {}

TEST(Rough, Before) {}
TEST(Rough, Crashes) { raise(SIGSEGV); }
TEST(Rough, Between) {}
TEST(Rough, Exits) { exit(0); }
TEST(Rough, Hangs) { pause(); }
TEST(Rough, After) {}
TEST(Rough, Last) {}

class Slow : public testing::TestWithParam<int> {};
TEST_P(Slow, Sleeps) { usleep(100000); }
INSTANTIATE_TEST_SUITE_P(Many, Slow, testing::Range(0, 25));

struct OddName {
    template <typename T> static std::string GetName(int) { return "a-b:c"; }
};
template <typename T> class Typed : public testing::Test {};
TYPED_TEST_SUITE(Typed, testing::Types<int>, OddName);
TYPED_TEST(Typed, Fails) { FAIL(); }

struct BadSetUp : testing::Test {
    static void SetUpTestSuite() { FAIL(); }
};
TEST_F(BadSetUp, NeverRuns) {}

TEST(Order, Poisons) { poisoned = true; }
TEST(Order, Suffers) { EXPECT_FALSE(poisoned); }

TEST(AtExit, First) { first_half = true; }
TEST(AtExit, Second) { second_half = true; }
TEST(AtExit, Both) { first_half = second_half = true; }

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    puts("[     INFO ] A line of its own.");
    if (!testing::GTEST_FLAG(list_tests))
        std::ofstream(getenv("STARTS"), std::ios::app) << "start\n";
    int status = RUN_ALL_TESTS();
    return first_half && second_half ? 23 : status;
}
