"""What the readers know: a library's own classes, their options, and the fields in which they store a model.

Everything here is an allow-list. A class, option or field that a later release adds may change predictions in a way
that no sample of rows shows, so the model then has no copy. Nothing is imported from the libraries.
"""

import inspect
from collections.abc import Mapping
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from elsewise.models.compiled.structure import NotCompiled

_LIBRARIES = ("sklearn", "imblearn", "lightgbm", "xgboost", "catboost", "optbinning", "interpret")

TREES = "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor"
FORESTS = """
    RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor
    imblearn.BalancedRandomForestClassifier
"""
BOOSTING = "GradientBoostingClassifier GradientBoostingRegressor"
HISTOGRAM_BOOSTING = "HistGradientBoostingClassifier HistGradientBoostingRegressor"
LINEAR = """
    LogisticRegression LogisticRegressionCV LinearDiscriminantAnalysis LinearSVC RidgeClassifier RidgeClassifierCV
    SGDClassifier Perceptron PassiveAggressiveClassifier LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet
    ElasticNetCV Lars LarsCV LassoLars LassoLarsCV LassoLarsIC OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV
    BayesianRidge ARDRegression HuberRegressor QuantileRegressor TheilSenRegressor SGDRegressor LinearSVR
    PassiveAggressiveRegressor PoissonRegressor GammaRegressor TweedieRegressor
"""
NETWORKS = "MLPClassifier MLPRegressor"
LIGHTGBM = "lightgbm.Booster lightgbm.LGBMClassifier lightgbm.LGBMRegressor"
XGBOOST = "xgboost.Booster xgboost.XGBClassifier xgboost.XGBRegressor xgboost.XGBRFClassifier xgboost.XGBRFRegressor"
CATBOOST = "catboost.CatBoost catboost.CatBoostClassifier catboost.CatBoostRegressor"
EXPLAINABLE_BOOSTING = """
    interpret.ExplainableBoostingClassifier interpret.ExplainableBoostingRegressor
    interpret.DPExplainableBoostingClassifier interpret.DPExplainableBoostingRegressor
"""
PIPELINES = "Pipeline imblearn.Pipeline"
SEARCHES = "GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV"
THRESHOLDS = "FixedThresholdClassifier TunedThresholdClassifierCV"
SCALERS = "StandardScaler RobustScaler MinMaxScaler MaxAbsScaler"
ENCODERS = "OneHotEncoder OrdinalEncoder TargetEncoder"
SELECTORS = "SelectKBest SelectPercentile SelectFromModel VarianceThreshold RFE RFECV"
_BINNINGS = "optbinning.OptimalBinning optbinning.ContinuousOptimalBinning optbinning.MulticlassOptimalBinning"

# An option belongs here if it only steers the fit, or if the class's reader heeds it.
_OPTIONS_OF_ALL = "class_weight copy cv estimator max_iter n_jobs random_state refit scoring tol verbose warm_start"
_OPTIONS = {
    f"{TREES} {FORESTS} {BOOSTING}": """
        alpha bootstrap categorical_features ccp_alpha criterion init learning_rate loss max_depth max_features
        max_leaf_nodes max_samples min_impurity_decrease min_samples_leaf min_samples_split min_weight_fraction_leaf
        monotonic_cst n_estimators n_iter_no_change oob_score replacement sampling_strategy splitter subsample
        validation_fraction
    """,
    HISTOGRAM_BOOSTING: """
        categorical_features early_stopping interaction_cst l2_regularization learning_rate loss max_bins max_depth
        max_features max_leaf_nodes min_samples_leaf monotonic_cst n_iter_no_change quantile validation_fraction
    """,
    LINEAR: """
        C Cs alpha alpha_1 alpha_2 alpha_init alpha_per_target alphas average compute_score copy_X covariance_estimator
        criterion dual early_stopping eps epsilon eta0 fit_intercept fit_path gcv_mode intercept_scaling jitter l1_ratio
        l1_ratios lambda_1 lambda_2 lambda_init learning_rate link loss max_n_alphas max_subpopulation multi_class
        n_alphas n_components n_iter_no_change n_nonzero_coefs n_subsamples noise_variance penalty positive power
        power_t precompute priors quantile selection shrinkage shuffle solver solver_options store_covariance
        store_cv_results store_cv_values threshold_lambda use_legacy_attributes validation_fraction
    """,
    NETWORKS: """
        activation alpha batch_size beta_1 beta_2 early_stopping epsilon hidden_layer_sizes learning_rate
        learning_rate_init loss max_fun momentum n_iter_no_change nesterovs_momentum power_t shuffle solver
        validation_fraction
    """,
    LIGHTGBM: """
        boosting_type colsample_bytree importance_type learning_rate max_depth min_child_samples min_child_weight
        min_split_gain n_estimators num_leaves objective params reg_alpha reg_lambda subsample subsample_for_bin
        subsample_freq train_set
    """,
    XGBOOST: """
        base_score booster callbacks colsample_bylevel colsample_bynode colsample_bytree device early_stopping_rounds
        enable_categorical eval_metric feature_types feature_weights gamma gpu_id grow_policy importance_type
        interaction_constraints learning_rate max_bin max_cat_threshold max_cat_to_onehot max_delta_step max_depth
        max_leaves min_child_weight missing monotone_constraints multi_strategy n_estimators num_parallel_tree objective
        predictor reg_alpha reg_lambda sampling_method scale_pos_weight subsample tree_method use_label_encoder
        validate_parameters verbosity
    """,
    CATBOOST: "",  # it keeps none as an attribute, and predicts from its stored form alone
    EXPLAINABLE_BOOSTING: """
        bin_budget_frac callback cat_smooth composition cyclic_progress delta early_stopping_rounds
        early_stopping_tolerance epsilon exclude feature_names feature_types gain_scale greedy_ratio inner_bags
        interaction_smoothing_rounds interactions learning_rate max_bins max_delta_step max_interaction_bins max_leaves
        max_rounds min_cat_samples min_hessian min_samples_leaf missing monotone_constraints objective outer_bags
        privacy_bounds privacy_target_max privacy_target_min reg_alpha reg_lambda smoothing_rounds validation_size
    """,
    "optbinning.Scorecard": """
        binning_process intercept_based reverse_scorecard rounding scaling_method scaling_method_params
    """,
    f"optbinning.BinningProcess {_BINNINGS}": """
        binning_fit_params binning_transform_params cat_cutoff cat_unknown categorical_variables divergence dtype
        fixed_variables gamma max_bin_n_event max_bin_n_nonevent max_bin_size max_n_bins max_n_prebins max_pvalue
        max_pvalue_policy min_bin_n_event min_bin_n_nonevent min_bin_size min_event_rate_diff min_mean_diff min_n_bins
        min_prebin_size mip_solver monotonic_trend name outlier_detector outlier_params prebinning_kwargs
        prebinning_method selection_criteria solver special_codes split_digits time_limit user_splits user_splits_fixed
        variable_names
    """,
    f"{PIPELINES} FrozenEstimator": "memory steps transform_input",
    SEARCHES: """
        aggressive_elimination error_score factor max_resources min_resources n_candidates n_iter param_distributions
        param_grid pre_dispatch resource return_train_score
    """,
    THRESHOLDS: "pos_label response_method store_cv_results threshold thresholds",
    "CalibratedClassifierCV": "ensemble method",
    "TransformedTargetRegressor FunctionTransformer": """
        accept_sparse check_inverse feature_names_out func inv_kw_args inverse_func kw_args regressor transformer
        validate
    """,
    "ColumnTransformer FeatureUnion": """
        force_int_remainder_cols remainder sparse_threshold transformer_list transformer_weights transformers
        verbose_feature_names_out
    """,
    SCALERS: "clip feature_range quantile_range unit_variance with_centering with_mean with_scaling with_std",
    "SimpleImputer MissingIndicator": """
        add_indicator error_on_new features fill_value keep_empty_features missing_values sparse strategy
    """,
    "Binarizer KBinsDiscretizer": "dtype encode n_bins quantile_method strategy subsample threshold",
    ENCODERS: """
        categories drop dtype encoded_missing_value feature_name_combiner handle_unknown max_categories min_frequency
        shuffle smooth sparse_output target_type unknown_value
    """,
    SELECTORS: """
        importance_getter k max_features min_features_to_select n_features_to_select norm_order percentile prefit
        score_func step threshold
    """,
}
_KNOWN = {kind: f"{options} {_OPTIONS_OF_ALL}" for kinds, options in _OPTIONS.items() for kind in kinds.split()}


def kind_of(part: Any) -> str:
    """The name of the part's class, such as "Pipeline" or "xgboost.Booster", if the readers know how it behaves."""
    kind: type = type(part)
    library = kind.__module__.partition(".")[0]
    if library not in _LIBRARIES:
        parent = next((base for base in kind.__mro__[1:] if _is_estimator_of_a_library(base)), None)
        if parent is None:
            raise unreadable(part)
        raise NotCompiled(f"{kind.__name__} is a subclass of {parent.__name__}, and may predict differently.")
    name = kind.__name__ if library == "sklearn" else f"{library}.{kind.__name__}"
    if name not in _KNOWN:
        raise unreadable(part)
    for key, value in vars(part).items():
        # scikit-learn's early stopping puts a method aside, and then leaves the same one as an attribute.
        if callable(value) and callable(own := getattr(kind, key, None)) and value != own.__get__(part):
            raise NotCompiled(f"The {kind.__name__}'s method `{key}` has been replaced.")
    options = {key: default for key, default in _defaults(kind).items() if key in vars(part)}
    changed = {key: not _is_default(vars(part)[key], default) for key, default in options.items()}
    check_known(f"The {kind.__name__}", changed, _KNOWN[name])
    return name


def check_known(owner: str, stored: Mapping[str, Any], known: str = "") -> None:
    """Refuses an option or a stored field that is in use and not `known`. One that is empty or zero is not in use."""
    for key in sorted(stored.keys() - _names(known)):
        if _holds_something(stored[key]):
            raise NotCompiled(f"{owner} uses `{key}`, which the reader does not know and which may change predictions.")


def unreadable(part: Any) -> NotCompiled:
    return NotCompiled(f"The structure of a {type(part).__name__} cannot be read.")


@cache
def _names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def _holds_something(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_holds_something, value.values() if isinstance(value, dict) else value))
    return bool(value.any() if isinstance(value, np.ndarray) else value and value != "0")


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (isinstance(value, str | Real) and repr(value) == repr(default))


@cache
def _defaults(kind: type) -> dict[str, Any]:
    """Each option's default. A class that takes `**kwargs` hands them to its parent."""
    defaults: dict[str, Any] = {}
    for base in kind.__mro__[:-1]:
        parameters = inspect.signature(base.__init__).parameters.values()  # type: ignore[misc]
        defaults = {
            option.name: option.default for option in parameters if option.kind != option.VAR_KEYWORD
        } | defaults
        if all(option.kind != option.VAR_KEYWORD for option in parameters):
            break
    return defaults


def _is_estimator_of_a_library(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _LIBRARIES and hasattr(kind, "fit")
