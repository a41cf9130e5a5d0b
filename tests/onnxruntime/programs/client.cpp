// client MODEL MODEL_OF_MAPS MODEL_WITH_NO_DATA: a program for ONNX Runtime's C++ API. It prints what it sees, to be compared between the two.
#include <cstdio>
#include <fstream>
#include <future>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

#include <onnxruntime_cxx_api.h>

static Ort::AllocatorWithDefaultOptions allocator;
static const char *const inputs[] = {"x", "words"};
static const char *const outputs[] = {"y", "twice", "both"};

template <typename Call> static void attempt(const char *what, Call call)
{
    try {
        call();
        printf("%s: succeeds\n", what);
    } catch (const Ort::Exception &error) {
        printf("%s: code %d\n", what, error.GetOrtErrorCode());
    }
}

static void print_type(const std::string &name, const Ort::TypeInfo &type)
{
    printf("%s: kind %d", name.c_str(), type.GetONNXType());
    if (type.GetONNXType() == ONNX_TYPE_MAP) {
        Ort::TypeInfo item = type.GetMapTypeInfo().GetMapValueType();
        printf(" from %d to %d\n", type.GetMapTypeInfo().GetMapKeyType(), item.GetTensorTypeAndShapeInfo().GetElementType());
        return;
    }
    if (type.GetONNXType() == ONNX_TYPE_SEQUENCE) {
        Ort::TypeInfo item = type.GetSequenceTypeInfo().GetSequenceElementType();
        if (item.GetONNXType() == ONNX_TYPE_MAP)
            print_type(" of", item);
        else
            printf(" of %d\n", item.GetTensorTypeAndShapeInfo().GetElementType());
        return;
    }
    auto tensor = type.GetTensorTypeAndShapeInfo();
    printf(" type %d", tensor.GetElementType());
    for (size_t i = 0; i < tensor.GetDimensionsCount(); i++)
        printf(" %lld:%s", (long long)tensor.GetShape()[i], tensor.GetSymbolicDimensions()[i]);
    printf("\n");
}

static void print_floats(const Ort::Value &value)
{
    for (size_t i = 0; i < value.GetTensorTypeAndShapeInfo().GetElementCount(); i++)
        printf("%g ", value.GetTensorData<float>()[i]);
    printf("\n");
}

static Ort::Value floats(std::vector<float> &data, std::vector<int64_t> shape)
{
    auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    return Ort::Value::CreateTensor<float>(memory, data.data(), data.size(), shape.data(), shape.size());
}

static std::vector<Ort::Value> feeds(std::vector<float> &x)
{
    std::vector<Ort::Value> values;
    const int64_t two = 2;
    values.push_back(floats(x, {(int64_t)x.size() / 2, 2}));
    values.push_back(Ort::Value::CreateTensor(allocator, &two, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING));
    values[1].FillStringTensorElement("caf\xc3\xa9", 1);
    return values;
}

static void describe(Ort::Session &session)
{
    for (size_t i = 0; i < session.GetInputCount(); i++)
        print_type(session.GetInputNameAllocated(i, allocator).get(), session.GetInputTypeInfo(i));
    for (size_t i = 0; i < session.GetOutputCount(); i++)
        print_type(session.GetOutputNameAllocated(i, allocator).get(), session.GetOutputTypeInfo(i));
    for (size_t i = 0; i < session.GetOverridableInitializerCount(); i++)
        print_type(session.GetOverridableInitializerNameAllocated(i, allocator).get(), session.GetOverridableInitializerTypeInfo(i));
    const std::vector<std::string> names = {"rows", ""};
    Ort::TensorTypeAndShapeInfo made(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {-1, 3}, &names);
    printf("%s %lld\n", made.GetSymbolicDimensions()[0], (long long)made.GetShape()[1]);
    Ort::ModelMetadata metadata = session.GetModelMetadata();
    for (auto &key : metadata.GetCustomMetadataMapKeysAllocated(allocator))
        printf("%s=%s\n", key.get(), metadata.LookupCustomMetadataMapAllocated(key.get(), allocator).get());
    printf("%s %lld\n", metadata.GetGraphNameAllocated(allocator).get(), (long long)metadata.GetVersion());
}

static void misuse(Ort::Env &env, Ort::Session &session)
{
    std::vector<float> x = {1, 2, 3, 4}, small = {0};
    auto run = [&](std::vector<Ort::Value> values, const char *const *names, size_t count, const char *output) {
        session.Run(Ort::RunOptions{nullptr}, names, values.data(), count, &output, 1);
    };
    const char *const unknown[] = {"z", "words"}, *const swapped[] = {"words", "x"};
    attempt("unknown input", [&] { run(feeds(x), unknown, 2, "y"); });
    attempt("unknown output", [&] { run(feeds(x), inputs, 2, "z"); });
    attempt("wrong type", [&] { run(feeds(x), swapped, 2, "y"); });
    attempt("wrong shape", [&] {
        auto values = feeds(x);
        values[0] = floats(x, {1, 4});
        run(std::move(values), inputs, 2, "y");
    });
    attempt("too little memory", [&] { floats(small, {2, 2}); });
    attempt("negative size", [&] { floats(x, {-1, 2}); });
    attempt("no such port", [&] { session.GetInputNameAllocated(9, allocator); });
    attempt("no such string", [&] { feeds(x)[1].GetStringTensorElement(2); });
    attempt("outside the tensor", [&] { feeds(x)[0].At<float>({2, 0}); });
    attempt("no such file", [&] { Ort::Session(env, "missing.onnx", Ort::SessionOptions{}); });
    attempt("no model", [&] { Ort::Session(env, "\x3a\x7f", 2, Ort::SessionOptions{}); });
    attempt("terminated", [&] {
        Ort::RunOptions options;
        options.SetTerminate();
        session.Run(options, inputs, feeds(x).data(), 2, outputs, 1);
    });
}

static void run_on_threads(Ort::Session &session)
{
    std::vector<std::future<float>> sums;
    for (int thread = 0; thread < 4; thread++)
        sums.push_back(std::async(std::launch::async, [&session, thread] {
            float sum = 0;
            for (int turn = 1; turn <= 50; turn++) {
                std::vector<float> x(2 * turn, thread);
                sum += session.Run(Ort::RunOptions{}, inputs, feeds(x).data(), 2, outputs, 1)[0].GetTensorData<float>()[1];
            }
            return sum;
        }));
    for (auto &sum : sums)
        printf("%g\n", sum.get());

    std::vector<float> x = {5, 6};
    std::promise<size_t> done;
    auto values = feeds(x);
    Ort::Value result{nullptr};
    Ort::RunOptions options;
    auto callback = [](void *promise, OrtValue **, size_t count, OrtStatusPtr) {
        static_cast<std::promise<size_t> *>(promise)->set_value(count);
    };
    session.RunAsync(options, inputs, values.data(), 2, outputs, &result, 1, callback, &done);
    printf("%zu: ", done.get_future().get());
    print_floats(result);
}

static void run_with_maps(Ort::Env &env, const char *path)
{
    Ort::Session session(env, path, Ort::SessionOptions{});
    print_type("x", session.GetInputTypeInfo(0));
    print_type("y", session.GetOutputTypeInfo(0));
    std::vector<float> numbers = {7, 8};
    const int64_t two = 2;
    Ort::Value keys = Ort::Value::CreateTensor<int64_t>(allocator, &two, 1), values = floats(numbers, {2});
    keys.At<int64_t>({0}) = 30;
    keys.At<int64_t>({1}) = 10;
    Ort::Value x = Ort::Value::CreateMap(keys, values);
    Ort::Value y = std::move(session.Run(Ort::RunOptions{}, inputs, &x, 1, outputs, 1)[0]);
    session.Run(Ort::RunOptions{}, inputs, &x, 1, outputs, &y, 1); // into the last result
    print_type("x", x.GetTypeInfo());
    print_type("y", y.GetTypeInfo());
    for (size_t i = 0; i < y.GetCount(); i++) {
        Ort::Value map = y.GetValue((int)i, allocator);
        printf("%zu '%s' ", map.GetCount(), map.GetValue(0, allocator).GetStringTensorElement(0).c_str());
        print_floats(map.GetValue(1, allocator));
    }
}

static std::string contents_of(const char *path)
{
    std::ifstream file(path);
    return {std::istreambuf_iterator<char>(file), {}};
}

static void run_with_data_in_memory(Ort::Env &env, const char *path)
{
    std::vector<float> x = {1, 2, 3, 4};
    for (bool as_bytes : {false, true}) {
        Ort::Session session{nullptr};
        {
            std::vector<float> data = {3, 5};
            std::string model = contents_of(path);
            Ort::SessionOptions options;
            options.AddExternalInitializersFromFilesInMemory({"data.bin"}, {(char *)data.data()}, {sizeof(float) * 2});
            Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverride(options, "DATA_BATCH", 2));
            session = as_bytes ? Ort::Session(env, model.data(), model.size(), options.Clone()) : Ort::Session(env, path, options);
        }
        print_type("x", session.GetInputTypeInfo(0));
        print_floats(session.Run(Ort::RunOptions{}, inputs, feeds(x).data(), 2, outputs, 1)[0]);
    }
}

static void profile_two_sessions(Ort::Env &env, const char *path)
{
    std::vector<float> x = {1, 2};
    std::vector<Ort::Session> sessions;
    for (const char *prefix : {"first", "second"}) {
        Ort::SessionOptions options;
        options.EnableProfiling(prefix);
        sessions.emplace_back(env, path, options);
    }
    for (int which : {0, 1, 1, 0, 1})
        sessions[which].Run(Ort::RunOptions{}, inputs, feeds(x).data(), 2, outputs, 1);
    for (auto &session : sessions) {
        std::string events = contents_of(session.EndProfilingAllocated(allocator).get());
        int runs = 0;
        for (size_t at = 0; (at = events.find("\"model_run\"", at + 1)) != events.npos;)
            runs++;
        printf("%d runs, kernels %d, started %d\n", runs, events.find("_kernel_time") != events.npos, session.GetProfilingStartTimeNs() > 0);
    }
}

// ONNX Runtime writes the file, and Ingot warns that it does not.
static void ask_for_the_optimized_model(Ort::Env &env, const char *path)
{
    bool is_told = false;
    Ort::SessionOptions options;
    options.SetOptimizedModelFilePath("optimized.onnx").SetLogSeverityLevel(ORT_LOGGING_LEVEL_WARNING);
    auto logger = [](void *told, OrtLoggingLevel, const char *, const char *, const char *, const char *message) {
        *static_cast<bool *>(told) |= std::string(message).find("writes no file") != std::string::npos;
    };
    Ort::ThrowOnError(Ort::GetApi().SetUserLoggingFunction(options, logger, &is_told));
    Ort::Session session(env, path, options);
    printf("written or told: %d\n", is_told != (remove("optimized.onnx") == 0));
}

int main(int, char **arguments)
{
    Ort::Env env(ORT_LOGGING_LEVEL_FATAL);
    std::vector<float> x = {1, 2, 3, 4}, y(4), weights = {10, 100};
    std::vector<Ort::Value> results, bound;
    {
        Ort::SessionOptions options;
        Ort::Value replacement = floats(weights, {2});
        options.SetIntraOpNumThreads(2).AddInitializer("scale", replacement).AddConfigEntry("session.disable_prepacking", "1");
        Ort::Session session(env, arguments[1], options.Clone());
        describe(session);
        misuse(env, session);
        run_on_threads(session);
        results = session.Run(Ort::RunOptions{}, inputs, feeds(x).data(), 2, outputs, 3);

        std::vector<float> shared = x;
        Ort::Value over_its_input = floats(shared, {2, 2});
        session.Run(Ort::RunOptions{}, inputs, feeds(shared).data(), 2, outputs, &over_its_input, 1);
        print_floats(over_its_input);
        const char *const repeated[] = {"y", "twice", "y", "twice"};
        auto twins = session.Run(Ort::RunOptions{}, inputs, feeds(x).data(), 2, repeated, 4);
        print_floats(twins[2]);
        printf("%s %llu\n", twins[3].GetStringTensorElement(1).c_str(), (unsigned long long)session.GetProfilingStartTimeNs());
        printf("%d\n", Ort::GetApi().GetCompileApi() != nullptr);
        printf("%s\n", session.GetInputs()[1].GetName().c_str());

        Ort::IoBinding binding(session);
        for (int i = 0; i < 2; i++)
            binding.BindInput(inputs[i], feeds(x)[i]); // the binding outlives these values
        binding.BindOutput("y", floats(y, {2, 2}));
        binding.BindOutput("twice", Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault));
        session.Run(Ort::RunOptions{}, binding);
        bound = binding.GetOutputValues();
        printf("%s %s\n", binding.GetOutputNames()[0].c_str(), binding.GetOutputNames()[1].c_str());
    }
    run_with_maps(env, arguments[2]);
    run_with_data_in_memory(env, arguments[3]);
    profile_two_sessions(env, arguments[1]);
    ask_for_the_optimized_model(env, arguments[1]);
    print_floats(results[0]);
    printf("%zu bytes, '%s'\n", results[1].GetStringTensorDataLength(), results[1].GetStringTensorElement(3).c_str());
    for (size_t i = 0; i < results[2].GetCount(); i++)
        print_floats(results[2].GetValue((int)i, allocator));
    printf("%g %d '%s'\n", y[3], bound[0].GetTensorData<float>() == y.data(), bound[1].GetStringTensorElement(1).c_str());
}
